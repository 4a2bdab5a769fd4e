//! The signal that ends a run early.

use std::sync::Arc;

use tokio::sync::watch;

/// Stops a run from outside, as Ctrl-C does. Finished trials are kept.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<watch::Sender<bool>>);

impl Interrupt {
    /// Abandons the requests in flight, and starts no more.
    pub fn trigger(&self) {
        self.0.send_replace(true);
    }

    /// Whether [`Self::trigger`] was called.
    pub fn is_triggered(&self) -> bool {
        *self.0.borrow()
    }

    /// The work's result, unless the interrupt comes first.
    pub(crate) async fn or<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut signal = self.0.subscribe();
        tokio::select! {
            biased;
            _ = signal.wait_for(|triggered| *triggered) => None,
            done = work => Some(done),
        }
    }
}
