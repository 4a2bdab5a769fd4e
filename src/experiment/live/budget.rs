//! The money of a live run: what is spent, and what is set aside for the trials and requests under way.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use rust_decimal::Decimal;
use tokio::sync::Notify;

use crate::util::words::usd;

pub(super) struct Budget {
    pub limit: Decimal,
    ledger: Mutex<Ledger>,
    changed: Notify,
}

/// Names a trial under way. An older trial has a lower number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AccountId(u64);

/// What an attempt cost.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// The price of the usage that the API reported.
    pub known: Decimal,
    /// The most that it could have billed besides, if the attempt broke off.
    pub unknown: Decimal,
}

#[derive(Default)]
struct Ledger {
    spent: Decimal,
    /// The most that attempts of unknown cost could have added.
    unknown: Decimal,
    /// Every request reserves at least this, because the server can run many passes in one.
    dearest_request: Decimal,
    /// The most by which a reservation has passed its request's cost. A trial's last request needs that much room.
    slack: Decimal,
    accounts: BTreeMap<AccountId, Account>,
    opened: u64,
    /// Why no more requests may go.
    closed: Option<String>,
}

/// The money of one trial under way.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    /// What is set aside for the whole trial.
    allowance: Decimal,
    /// What its requests in flight have reserved.
    held: Decimal,
    in_flight: usize,
    /// How far each of them could pass its reservation.
    overrun: Decimal,
    pub charged: Decimal,
    /// The reservation that did not fit, if the budget ended the trial.
    pub refused: Option<Decimal>,
}

#[derive(Debug, PartialEq)]
enum Admission {
    Go(Decimal),
    Wait,
    Refuse(String),
}

impl Account {
    fn still_needs(&self) -> Decimal {
        (self.allowance - self.charged).max(self.held)
    }
}

/// What is set aside for the requests that could overrun. One of them needs no cover, or else a small budget could
/// buy nothing, so the budget can be passed by one request, and never by several together.
fn cover_for(overruns: impl Iterator<Item = Decimal> + Clone) -> Decimal {
    overruns.clone().sum::<Decimal>() - overruns.max().unwrap_or_default()
}

impl Ledger {
    fn used(&self) -> Decimal {
        self.spent + self.unknown
    }

    /// A request may not use what older trials still need, so that a shortfall stops the youngest and the oldest ends.
    fn admit(&mut self, limit: Decimal, id: AccountId, amount: Decimal) -> Admission {
        if let Some(reason) = &self.closed {
            return Admission::Refuse(reason.clone());
        }
        let amount = amount.max(self.dearest_request);
        let claim =
            |(other, account): (&AccountId, &Account)| if *other < id { account.still_needs() } else { account.held };
        let claimed: Decimal = self.accounts.iter().map(claim).sum();
        let overruns = self.accounts.iter().flat_map(|(other, account)| {
            std::iter::repeat_n(account.overrun, account.in_flight + usize::from(*other == id))
        });
        let fits = self.used() + claimed + amount + cover_for(overruns) <= limit;
        let account = self.accounts.entry(id).or_default();
        let needed = account.charged + account.held + amount;
        if needed > account.allowance {
            // A trial that has outgrown its allowance may well go on as far again.
            account.allowance = needed + account.charged;
        }
        if fits {
            account.held += amount;
            account.in_flight += 1;
            return Admission::Go(amount);
        }
        if !claimed.is_zero() {
            return Admission::Wait;
        }
        account.refused = Some(amount);
        let (limit, used, amount) = (usd(limit), self.describe_use(), usd(amount));
        Admission::Refuse(format!(
            "the budget of {limit} has run out: {used}, and the next request could cost {amount}"
        ))
    }

    fn settle(&mut self, id: AccountId, held: Decimal, cost: Cost) {
        let account = self.accounts.entry(id).or_default();
        account.held -= held;
        account.in_flight = account.in_flight.saturating_sub(1);
        account.charged += cost.known;
        self.spent += cost.known;
        self.unknown += cost.unknown;
        self.dearest_request = self.dearest_request.max(cost.known);
        if !cost.known.is_zero() {
            self.slack = self.slack.max(held - cost.known);
        }
    }

    fn describe_use(&self) -> String {
        if self.unknown.is_zero() {
            return format!("{} is spent", usd(self.spent));
        }
        format!("{} is spent, and broken requests may have cost up to {} more", usd(self.spent), usd(self.unknown))
    }
}

impl Budget {
    /// `dearest_request` is that of the trials which are recorded already.
    pub fn new(limit: Decimal, dearest_request: Decimal) -> Self {
        Self { limit, ledger: Mutex::new(Ledger { dearest_request, ..Ledger::default() }), changed: Notify::new() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }

    pub fn spent(&self) -> Decimal {
        self.ledger().spent
    }

    pub fn is_untouched(&self) -> bool {
        self.ledger().used().is_zero()
    }

    /// "$1.20 is spent", and what else may be.
    pub fn describe_use(&self) -> String {
        self.ledger().describe_use()
    }

    /// Whether this much more could be spent beside the trials under way.
    pub fn covers(&self, more: Decimal) -> bool {
        let ledger = self.ledger();
        let set_aside: Decimal = ledger.accounts.values().map(Account::still_needs).sum();
        ledger.used() + set_aside + more + ledger.slack <= self.limit
    }

    /// Whether a trial could start beside those under way, without their requests having to wait for each other.
    pub fn has_room(&self, allowance: Decimal, overrun: Decimal) -> bool {
        let cover = cover_for(self.ledger().accounts.values().map(|account| account.overrun).chain([overrun]));
        self.covers(allowance + cover)
    }

    /// Sets money aside for a trial that is about to start.
    pub fn open_account(&self, allowance: Decimal, overrun: Decimal) -> AccountId {
        let mut ledger = self.ledger();
        ledger.opened += 1;
        let (id, allowance) = (AccountId(ledger.opened), allowance + ledger.slack);
        ledger.accounts.insert(id, Account { allowance, overrun, ..Account::default() });
        id
    }

    /// Ends a trial that cost this much in all. Container time past the minimum is known only now.
    pub fn close_account(&self, id: AccountId, cost: Decimal) -> Account {
        let mut ledger = self.ledger();
        let account = ledger.accounts.remove(&id).unwrap_or_default();
        let charged = account.charged.max(cost);
        ledger.spent += charged - account.charged;
        ledger.unknown += account.held;
        self.changed.notify_waiters();
        Account { charged, ..account }
    }

    /// Reserves at least this much for a request, waiting while other trials may yet leave room for it.
    pub async fn reserve(&self, id: AccountId, amount: Decimal) -> Result<Decimal, String> {
        loop {
            let changed = self.changed.notified();
            let admission = self.ledger().admit(self.limit, id, amount);
            match admission {
                Admission::Go(held) => return Ok(held),
                Admission::Refuse(reason) => return Err(reason),
                Admission::Wait => changed.await,
            }
        }
    }

    /// Replaces a reservation with what the attempt cost.
    pub fn settle(&self, id: AccountId, held: Decimal, cost: Cost) {
        self.ledger().settle(id, held, cost);
        self.changed.notify_waiters();
    }

    /// Refuses every request from now on.
    pub fn close(&self, reason: &str) {
        self.ledger().closed.get_or_insert_with(|| reason.to_owned());
        self.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What happens before the request in question. Trials are numbered from 1, and amounts are dollars.
    #[derive(Clone, Copy)]
    enum Step {
        Start(i64),
        /// A trial with an allowance of $1, whose requests can pass their reservations by this much.
        StartLooping(i64),
        Send(u64, i64),
        Pay(u64, i64),
        Break(u64, i64),
        End(u64),
        Close,
    }
    use Step::*;

    fn budget_after(steps: &[Step]) -> Budget {
        let budget = Budget::new(10.into(), Decimal::ZERO);
        for step in steps {
            match *step {
                Start(allowance) => _ = budget.open_account(allowance.into(), Decimal::ZERO),
                StartLooping(overrun) => _ = budget.open_account(Decimal::ONE, overrun.into()),
                Send(trial, amount) => _ = budget.ledger().admit(budget.limit, AccountId(trial), amount.into()),
                Pay(trial, cost) => {
                    budget.settle(AccountId(trial), Decimal::ZERO, Cost { known: cost.into(), unknown: Decimal::ZERO })
                }
                Break(trial, most) => {
                    budget.settle(AccountId(trial), Decimal::ZERO, Cost { known: Decimal::ZERO, unknown: most.into() })
                }
                End(trial) => _ = budget.close_account(AccountId(trial), Decimal::ZERO),
                Close => budget.close("the key is bad"),
            }
        }
        budget
    }

    #[test]
    fn a_request_goes_only_if_it_leaves_older_trials_what_they_need() {
        let go = |amount: i64| Admission::Go(amount.into());
        let out = |rest: &str| Admission::Refuse(format!("the budget of $10.00 has run out: {rest}"));
        let cases: [(&[Step], u64, i64, Admission); 16] = [
            (&[StartLooping(20)], 1, 1, go(1)),
            (&[StartLooping(20), Start(1), Send(1, 1)], 2, 1, go(1)),
            (&[StartLooping(9), StartLooping(9), Send(1, 1)], 2, 1, Admission::Wait),
            (&[StartLooping(8), StartLooping(8), Send(1, 1)], 2, 1, go(1)),
            (&[Start(3)], 1, 10, go(10)),
            (&[Start(3), Pay(1, 4)], 1, 1, go(4)),
            (&[Start(3), Pay(1, 4), End(1), Start(3)], 2, 1, go(4)),
            (&[Start(3), Pay(1, 6)], 1, 1, out("$6.00 is spent, and the next request could cost $6.00")),
            (&[Start(8), Start(1)], 2, 3, Admission::Wait),
            (&[Start(8), Start(1), End(1)], 2, 3, go(3)),
            (&[Start(1), Start(9)], 1, 10, go(10)),
            (&[Start(1), Start(1), Send(2, 5)], 1, 6, Admission::Wait),
            (&[Start(1), Start(1), Pay(1, 2), Pay(1, 1), Send(1, 2)], 2, 3, Admission::Wait),
            (&[Start(1), Send(1, 6)], 1, 6, Admission::Wait),
            (
                &[Start(1), Pay(1, 1), Break(1, 8)],
                1,
                2,
                out(
                    "$1.00 is spent, and broken requests may have cost up to $8.00 more, and the next request could cost $2.00",
                ),
            ),
            (&[Start(1), Close], 1, 1, Admission::Refuse("the key is bad".to_owned())),
        ];
        for (row, (steps, trial, amount, expected)) in cases.into_iter().enumerate() {
            let budget = budget_after(steps);
            assert_eq!(budget.ledger().admit(budget.limit, AccountId(trial), amount.into()), expected, "row {row}");
        }
    }

    #[test]
    fn what_is_left_excludes_whole_trials_under_way() {
        let cases: [(&[Step], i64); 6] = [
            (&[], 10),
            (&[Start(4)], 6),
            (&[Start(4), Pay(1, 3)], 6),
            (&[Start(4), Pay(1, 3), End(1)], 7),
            (&[Start(4), Break(1, 2), End(1)], 8),
            (&[Start(4), Send(1, 3), End(1)], 7),
        ];
        for (row, (steps, left)) in cases.into_iter().enumerate() {
            let budget = budget_after(steps);
            assert!(budget.covers(left.into()) && !budget.covers((left + 1).into()), "row {row}");
        }
    }
}
