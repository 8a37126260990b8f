//! How a request ended.

use crate::design::{Backoff, Client};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    Ok,
    /// A receive that ended without a message.
    Empty,
    /// The request may or may not have had its effect.
    TimedOut,
    Unavailable,
    Busy,
    /// Refused for good, such as a message without a session id.
    Invalid,
    /// The entity has reached its size.
    Full,
    TooLarge,
    LockLost,
    /// Another reader has taken the partition.
    Disconnected,
    Status(u16),
}

impl Answer {
    /// As HTTP would say it.
    pub fn status(self) -> u16 {
        match self {
            Self::Ok => 200,
            Self::Empty => 204,
            Self::Invalid => 400,
            Self::Full => 403,
            Self::TooLarge => 413,
            Self::LockLost | Self::Disconnected => 410,
            Self::Busy => 429,
            Self::Unavailable => 503,
            Self::TimedOut => 504,
            Self::Status(status) => status,
        }
    }

    /// How the SDK retries after this answer, if it does.
    pub fn backoff(self, client: &Client) -> Option<&Backoff> {
        match self {
            Self::Busy => Some(&client.retry_when_busy),
            Self::TimedOut | Self::Unavailable => Some(&client.retry),
            _ => None,
        }
    }

    pub fn is_transient(self) -> bool {
        matches!(self.status(), 408 | 429 | 500..)
    }

    #[inline]
    pub fn is_success(self) -> bool {
        self == Self::Ok || (200..300).contains(&self.status())
    }
}
