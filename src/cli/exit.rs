//! The ways in which the program ends.

use crate::runner::Interrupt;

/// How the program ends. A later one outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    GateFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}

/// An interrupt that Ctrl-C or a CI job's cancellation triggers. A second signal ends the program at once.
pub fn interrupt_on_signal() -> Interrupt {
    use tokio::signal::unix::{SignalKind, signal};
    let interrupt = Interrupt::default();
    for mut signals in
        [SignalKind::interrupt(), SignalKind::terminate()].into_iter().filter_map(|kind| signal(kind).ok())
    {
        let interrupt = interrupt.clone();
        tokio::spawn(async move {
            signals.recv().await;
            interrupt.trigger();
            signals.recv().await;
            std::process::exit(Exit::Interrupted as i32);
        });
    }
    interrupt
}
