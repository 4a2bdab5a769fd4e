//! Walks from a recording to today's application one change at a time, so that the changes' costs add up.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use rust_decimal::{Decimal, dec};

use super::pairs::Pair;
use super::wording;
use crate::analysis::{self, Terms};
use crate::cost::billing;
use crate::experiment::prepared::Prepared;
use crate::experiment::simulate::Simulation;
use crate::experiment::today::reprice::Repricing;
use crate::record::TrialKey;
use crate::record::changes::{self, Cause, ResultSizes};
use crate::record::fixture::Reference;
use crate::results::{Evidence, Results, ScenarioResult, Setup, TrialRecord};
use crate::simulator::{Engine, scale_to};
use crate::util::decimal::float;

/// Less than this share of an arm's cost is within the estimator's own error.
const NEGLIGIBLE: Decimal = dec!(0.005);

/// Dollars for each arm: for a month, or for 1,000 tasks if the scenario has no volume.
pub(super) type Amounts = IndexMap<String, Option<Decimal>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A change to the application that is always worth a line.
    Request,
    /// One that is worth a line only if it moves the cost, since data changes all the time.
    Data,
    /// A change in how much work there is, which is no regression.
    Workload,
}

#[derive(Clone)]
pub(super) struct Step {
    pub id: String,
    pub what: String,
    pub kind: Kind,
    pub added: Amounts,
}

pub(super) struct Walk<'a> {
    terms: Terms<'a>,
    evidence: Evidence,
    /// The analysis before the first step, and after the last so far.
    pub first: Results,
    pub last: Results,
    pub steps: Vec<Step>,
    /// What the arms cost at today's volume, before any change to the application.
    pub unchanged: Amounts,
    /// Each tool's results, then and now.
    pub sizes: IndexMap<String, ResultSizes>,
    /// The arms in which a trial that fitted the model's limits no longer does.
    pub overflowing: BTreeSet<String>,
}

pub(super) fn amounts(scenario: &ScenarioResult) -> Amounts {
    let amount = |arm: &crate::results::ArmResult| match scenario.setup.volume.tasks_per_month {
        Some(1..) => scenario.forecast.iter().find(|month| month.arm == arm.name)?.cost_usd,
        _ => Some(arm.per_task.cost_usd? * Decimal::ONE_THOUSAND),
    };
    scenario.arms.iter().map(|arm| (arm.name.clone(), amount(arm))).collect()
}

pub(super) fn difference(after: &Amounts, before: &Amounts) -> Amounts {
    let less = |arm: &String, after: Option<Decimal>| Some(after? - (*before.get(arm)?)?);
    after.iter().map(|(arm, amount)| (arm.clone(), less(arm, *amount))).collect()
}

pub(super) fn is_negligible(added: &Amounts, beside: &Amounts) -> bool {
    added.iter().all(|(arm, added)| match (added, beside.get(arm).copied().flatten()) {
        (Some(added), Some(cost)) => added.abs() <= cost * NEGLIGIBLE,
        (added, cost) => added.is_none() && cost.is_none(),
    })
}

pub(super) fn add(total: &mut Amounts, more: &Amounts) {
    for (arm, amount) in total {
        *amount = amount.zip(more.get(arm).copied().unwrap_or(Some(Decimal::ZERO))).map(|(amount, more)| amount + more);
    }
}

impl<'a> Walk<'a> {
    /// `setup` is today's, with only the tasks and arms that were recorded. `simulated` is today's simulation, if the
    /// recording is one.
    pub fn new(
        prepared: &Prepared<'a>,
        setup: &Setup,
        reference: &Reference,
        pairs: &[Pair],
        records: Vec<TrialRecord>,
        simulated: Option<Vec<TrialRecord>>,
    ) -> Self {
        let mut then = setup.clone();
        for task in &mut then.tasks {
            task.weight = reference.weights.get(&task.id).copied().unwrap_or(task.weight);
        }
        // Dollars for a month and for 1,000 tasks cannot be compared.
        let has_month = setup.volume.tasks_per_month.is_some();
        if let Some(volume) = reference.volume.as_ref().filter(|volume| volume.tasks_per_month.is_some() == has_month) {
            then.volume = volume.clone();
        }
        let (terms, evidence) = (prepared.experiment.terms(), Evidence { setup: then, trials: records });
        let first = analysis::analyse(vec![evidence.clone()], None, terms);
        let (last, steps, unchanged) = (first.clone(), Vec::new(), Amounts::new());
        let mut walk = Self {
            terms,
            evidence,
            first,
            last,
            steps,
            unchanged,
            sizes: IndexMap::new(),
            overflowing: BTreeSet::new(),
        };

        if walk.evidence.setup.volume != setup.volume {
            let before = std::mem::replace(&mut walk.evidence.setup.volume, setup.volume.clone());
            walk.step("volume".to_owned(), wording::volume(&before, &setup.volume), Kind::Workload);
        }
        walk.unchanged = walk.amounts();
        let steps_before_causes = walk.steps.len();
        walk.through_causes(&Engine::new(prepared.experiment.book.clone()), pairs);
        if let Some(records) = simulated {
            walk.evidence.trials = records;
            let (id, what) =
                wording::new_simulation(pairs.iter().any(|pair| Simulation::is_outdated(prepared, &pair.recorded)));
            walk.step(id.to_owned(), what.to_owned(), Kind::Data);
            // So small a rest is the error in the estimates of the causes, and gets no line of its own.
            if let [causes @ .., rest] = &mut walk.steps[steps_before_causes..]
                && let Some(cause) = causes.iter_mut().rfind(|step| step.kind == Kind::Request)
                && is_negligible(&rest.added, &walk.unchanged)
            {
                add(&mut cause.added, &rest.added);
                walk.steps.pop();
            }
        }
        if walk.evidence.setup.tasks != setup.tasks {
            let before = std::mem::replace(&mut walk.evidence.setup.tasks, setup.tasks.clone());
            walk.step("weights".to_owned(), wording::weights(&before, &setup.tasks), Kind::Workload);
        }
        walk
    }

    pub fn amounts(&self) -> Amounts {
        amounts(&self.last.scenarios[0])
    }

    pub fn rounds_for_verdict(&self) -> u32 {
        analysis::rounds_played_and_needed(self.evidence.clone(), self.terms).1
    }

    /// Notes what the evidence's latest change adds.
    fn step(&mut self, id: String, what: String, kind: Kind) {
        let before = self.amounts();
        self.last = analysis::analyse(vec![self.evidence.clone()], None, self.terms);
        self.steps.push(Step { id, what, kind, added: difference(&self.amounts(), &before) });
    }

    fn through_causes(&mut self, engine: &Engine, pairs: &[Pair]) {
        for (then, now) in pairs.iter().flat_map(|pair| changes::paired_calls(&pair.recorded, &pair.today)) {
            self.sizes.entry(then.name.clone()).or_default().add(&then.answer, &now.answer);
        }
        let keys: indexmap::IndexSet<TrialKey> = self.evidence.trials.iter().map(TrialRecord::key).collect();
        let mut changed = Vec::new();
        for pair in pairs.iter().filter(|pair| !pair.causes.is_empty()) {
            let repricing = Repricing::new(engine, &pair.recorded, &pair.today);
            let fitted = repricing.as_ref().and_then(Repricing::estimate).is_some_and(|recorded| recorded.fits);
            changed.push((pair, repricing, fitted));
        }
        let causes: BTreeSet<&Cause> = pairs.iter().flat_map(|pair| &pair.causes).collect();
        for cause in causes {
            let (mut touched, mut unpriced) = (Vec::new(), HashSet::new());
            for (pair, repricing, fitted) in changed.iter_mut().filter(|(pair, ..)| pair.causes.contains(cause)) {
                touched.push(*pair);
                let (key, index) = (&pair.recorded.key, keys.get_index_of(&pair.recorded.key));
                let repriced = repricing.as_mut().and_then(|repricing| {
                    repricing.apply(cause);
                    repricing.estimate()
                });
                let Some((mut repriced, index)) = repriced.zip(index) else {
                    unpriced.insert(&key.arm);
                    continue;
                };
                if let Some(history) = pair.history.filter(|_| *cause == Cause::History) {
                    let usd = billing::price(engine.book(), &repriced.requests).token_cost_usd;
                    scale_to(engine.book(), &mut repriced.requests, usd.map(|usd| history.applied_to(float(usd))));
                }
                self.evidence.trials[index].requests = repriced.requests;
                if *fitted && !repriced.fits {
                    self.overflowing.insert(key.arm.clone());
                }
            }
            let (id, what) = wording::cause(cause, &touched, &self.sizes);
            self.step(id, what, if cause.affects_behaviour() { Kind::Request } else { Kind::Data });
            for (arm, added) in self.steps.last_mut().into_iter().flat_map(|step| &mut step.added) {
                added.take_if(|_| unpriced.contains(arm));
            }
        }
    }
}
