//! How many calls run at once, and how one that is slow or heavy is kept in bounds.

use std::time::Duration;

/// How many of one trial's calls run together. It is the same in every mode, so that their latencies compare.
pub const CALLS_AT_ONCE: usize = 64;
/// Keeps many trials' calls within the usual limit on open files.
pub const MOST_OUTSIDE_CALLS: usize = 200;

/// Gives up on work after a time. Dropping the work ends its processes.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(timed_out(limit)))
}

pub fn timed_out(limit: Duration) -> String {
    format!("no answer within the timeout of {limit:?}")
}

pub fn too_large(limit: u64) -> String {
    format!("the result is larger than the limit of {limit} bytes")
}

/// Computes on another thread, because the runtime's own thread times the API.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| format!("callcost failed: {error}"))
}
