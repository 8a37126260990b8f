use crate::kernel::Delay;

/// When to try again.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    /// `None` is for ever.
    pub count: Option<u32>,
    /// The wait before each retry. The last one repeats; without any there is no retry.
    pub waits: Vec<Delay>,
    /// Only after a timeout, 408, 429 or 5xx.
    pub only_transient: bool,
    /// After a sink's 429, waits for as long as its `Retry-After` says.
    pub honours_retry_after: bool,
}

impl Backoff {
    /// The wait before the next retry, which `retries` then counts. `None` when they are used up.
    pub fn next(&self, retries: &mut u32) -> Option<&Delay> {
        let last = self.waits.len().checked_sub(1)? as u32;
        let wait = &self.waits[last.min(*retries) as usize];
        match self.count {
            Some(count) if *retries >= count => return None,
            Some(_) => *retries += 1,
            // Counting on would give the checker endlessly many states.
            None => *retries = last.min(*retries + 1),
        }
        Some(wait)
    }
}
