//! Lets jobs that run side by side use one value in their order.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A chain of channels would do as much, but each would be freed on another thread, which slows glibc's allocator.
pub struct Turns<T> {
    /// The number of the job whose turn it is, and the value.
    state: Mutex<(usize, T)>,
    passed: Condvar,
}

/// A job's place in the order. The turn passes on when this is dropped, so a job that panics holds up no other.
pub struct Ticket<'t, T> {
    turns: &'t Turns<T>,
    number: usize,
}

impl<T> Turns<T> {
    pub fn new(value: T) -> Self {
        Self { state: Mutex::new((0, value)), passed: Condvar::new() }
    }

    /// Every number from 0 must be taken once, by a job that is running.
    pub fn ticket(&self, number: usize) -> Ticket<'_, T> {
        Ticket { turns: self, number }
    }
}

impl<T> Ticket<'_, T> {
    /// Waits for the earlier jobs, and then uses the value.
    pub fn take_turn<R>(self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.wait().1)
    }

    fn wait(&self) -> MutexGuard<'_, (usize, T)> {
        let mut state = self.turns.state.lock().unwrap_or_else(PoisonError::into_inner);
        while state.0 < self.number {
            state = self.turns.passed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        self.wait().0 += 1;
        self.turns.passed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::Turns;

    #[test]
    fn jobs_go_in_their_order_even_past_one_that_panics() {
        let mut order = Vec::new();
        let turns = Turns::new(&mut order);
        std::thread::scope(|scope| {
            let start = |number| {
                let ticket = turns.ticket(number);
                scope.spawn(move || {
                    assert_ne!(number, 2);
                    ticket.take_turn(|order| order.push(number));
                })
            };
            let panicked = [4, 3, 2, 1, 0].map(start).map(|job| job.join().is_err());
            assert_eq!(panicked, [false, false, true, false, false]);
        });
        assert_eq!(order, [0, 1, 3, 4]);
    }
}
