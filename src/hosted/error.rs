//! What a client can fail with.

/// Why a request failed, after any retries of the scenario's SDK.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no answer came in time, and the request may have had its effect")]
    TimedOut,
    #[error("the service is unavailable")]
    Unavailable,
    #[error("the request was throttled")]
    Throttled,
    #[error("the request is invalid")]
    Invalid,
    #[error("the entity is full")]
    Full,
    #[error("the message or batch is too large")]
    TooLarge,
    #[error("the lock is lost")]
    LockLost,
    #[error("another reader has taken the partition")]
    Disconnected,
    /// The service does not fit its scenario. This ends the run.
    #[error("{0}")]
    Misuse(String),
}
