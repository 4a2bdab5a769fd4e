//! Decides which steps are news, and whether they pass the gate.

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

use super::steps::{Amounts, Kind, Step, Walk, add, is_negligible};
use super::wording;
use crate::record::fixture::Reference;
use crate::results::{Action, Change, Check, CheckKind, CheckedArm, NextStep, Setup};
use crate::scenario::Mode;
use crate::util::decimal::float;
use crate::util::words::{change, listed, usd};

/// A walk, seen from what has been accepted.
pub(super) struct Judge<'w> {
    walk: &'w Walk<'w>,
    setup: &'w Setup,
    reference: &'w Reference,
    /// Each step, less what was accepted of it.
    news: Vec<Step>,
    /// What all that was accepted adds.
    accepted: Amounts,
}

pub(super) fn failure(scenario: &str, name: &str, found: String, next: Option<NextStep>) -> Check {
    let message = match &next {
        Some(NextStep { text, command: Some(command), .. }) => format!("{found} {text}: {command}"),
        Some(NextStep { text, .. }) => format!("{found} {text}"),
        None => found.clone(),
    };
    Check { scenario: scenario.to_owned(), name: name.to_owned(), passed: false, message, found, next, kind: None }
}

pub(super) fn step(action: Action, text: &str, command: Option<String>) -> Option<NextStep> {
    Some(NextStep { action, text: text.to_owned(), command })
}

fn accepting(command: &str) -> Option<NextStep> {
    step(
        Action::SaveReference,
        "If that is meant, accept it and commit the file that this writes",
        Some(command.into()),
    )
}

fn thousands_of_tasks(setup: &Setup) -> Decimal {
    Decimal::from(setup.volume.tasks_per_month.filter(|tasks| *tasks > 0).unwrap_or(1000)) / Decimal::ONE_THOUSAND
}

impl<'w> Judge<'w> {
    /// `remarks` are the changes that the walk did not price.
    pub fn new(walk: &'w Walk, setup: &'w Setup, reference: &'w Reference, remarks: Vec<Step>) -> Self {
        let zero: Amounts = walk.unchanged.keys().map(|arm| (arm.clone(), Some(Decimal::ZERO))).collect();
        let (mut news, mut accepted, mut waiting) =
            (Vec::new(), zero.clone(), reference.accepted_usd_per_1000_tasks.clone());
        let mut take_back = |arms: indexmap::IndexMap<String, Decimal>, from: &mut Amounts| {
            let scaled = |sign: Decimal| {
                arms.iter().map(|(arm, usd)| (arm.clone(), Some(sign * usd * thousands_of_tasks(setup)))).collect()
            };
            add(&mut accepted, &scaled(Decimal::ONE));
            add(from, &scaled(Decimal::NEGATIVE_ONE));
        };
        for step in walk.steps.iter().cloned().chain(remarks) {
            let (mut step, mut is_worth_a_line) = (step, true);
            if let Some(arms) = waiting.shift_remove(&step.id) {
                take_back(arms, &mut step.added);
                step.what += ", beyond what was accepted";
                is_worth_a_line = false;
            }
            if (is_worth_a_line && step.kind != Kind::Data) || !is_negligible(&step.added, &walk.unchanged) {
                news.push(step);
            }
        }
        for (id, arms) in waiting {
            let mut step = Step {
                what: format!("An accepted change ({id}) is undone"),
                id,
                kind: Kind::Data,
                added: zero.clone(),
            };
            take_back(arms, &mut step.added);
            if !is_negligible(&step.added, &walk.unchanged) {
                news.push(step);
            }
        }
        news.sort_by_key(|step| std::cmp::Reverse(step.added.values().flatten().map(Decimal::abs).max()));
        Self { walk, setup, reference, news, accepted }
    }

    pub fn changes(&self) -> Vec<Change> {
        let basis = wording::basis(self.setup.volume.tasks_per_month);
        let change = |step: &Step| {
            let cost_usd =
                step.added.iter().map(|(arm, usd)| (arm.clone(), usd.map(|usd| usd.round_dp(4).normalize()))).collect();
            Change { id: step.id.clone(), summary: wording::priced(&step.what, &cost_usd, basis), cost_usd }
        };
        self.news.iter().map(change).collect()
    }

    /// `new_tasks` is what tasks without a recording add.
    pub fn arms(&self, new_tasks: &Amounts, is_measured: bool) -> Vec<CheckedArm> {
        let (mut before, mut after) = (super::steps::amounts(&self.walk.first.scenarios[0]), self.walk.amounts());
        add(&mut before, &self.accepted);
        add(&mut after, new_tasks);
        let rounded = |amount: Option<Decimal>| amount.map(|usd| usd.round_dp(4).normalize());
        let arm = |arm: &crate::results::ArmResult| CheckedArm {
            name: arm.name.clone(),
            before_usd: rounded(before[&arm.name]),
            after_usd: rounded(after[&arm.name]),
            trials: arm.trials,
            passed: arm.passed.filter(|_| is_measured),
        };
        self.walk.first.scenarios[0].arms.iter().map(arm).collect()
    }

    pub fn best_arm_before(&self) -> Option<&String> {
        self.reference.best_arm.as_ref().or(self.walk.first.scenarios[0].leader.as_ref())
    }

    /// All that is wrong with the cost makes one failure, since the same changes cause it and one command accepts them.
    pub fn failures(&self, accept_command: &str) -> Vec<Check> {
        let own = self.walk.last.checks.iter().filter(|check| !check.passed).cloned();
        let (ceilings, mut failures): (Vec<Check>, Vec<Check>) =
            own.partition(|check| matches!(check.kind, Some(CheckKind::Ceiling { .. })));
        let mut found: Vec<String> = self.cost_rise().into_iter().chain(self.new_best_arm()).collect();
        if found.is_empty() {
            failures.extend(ceilings);
        } else {
            found.extend(ceilings.iter().map(|check| format!("It also breaks the {}: {}.", check.name, check.found)));
            failures.insert(0, failure(&self.setup.name, "cost", found.join(" "), accepting(accept_command)));
        }
        if !self.walk.overflowing.is_empty() {
            let found = format!(
                "The tasks no longer fit the model's limits in {}: shorten the prompts or results, or raise `max_tokens`.",
                listed(&self.walk.overflowing)
            );
            failures.push(failure(&self.setup.name, "the tasks fit", found, None));
        }
        failures
    }

    fn cost_rise(&self) -> Option<String> {
        let (mut before, mut after) = (self.walk.unchanged.clone(), self.walk.unchanged.clone());
        add(&mut before, &self.accepted);
        for step in self.walk.steps.iter().filter(|step| step.kind != Kind::Workload) {
            add(&mut after, &step.added);
        }
        let allowed = 1.0 + self.setup.gate.cost_increase.0;
        let ratio = |arm: &String| Some(float(after[arm]?.round_dp(3).checked_div(before[arm]?.round_dp(3))?));
        let mut rises: Vec<(&String, f64)> = before.keys().filter_map(|arm| Some((arm, ratio(arm)?))).collect();
        rises.retain(|(_, ratio)| *ratio > allowed + 1e-3);
        let (worst, _) = rises.iter().max_by_key(|(arm, _)| Some(after[*arm]? - before[*arm]?))?;
        let causes = self.news.iter().filter(|step| step.kind != Kind::Workload);
        let cause = causes.max_by_key(|step| step.added.get(*worst).copied().flatten()).and_then(|step| {
            let (added, basis) =
                (wording::signed((*step.added.get(*worst)?)?), wording::basis(self.setup.volume.tasks_per_month));
            Some(format!(" The largest cause is the {}, at {added} {basis} in {worst}.", step.id))
        });
        let rises = listed(rises.iter().map(|(arm, ratio)| format!("{} in {arm}", change(*ratio))));
        Some(format!(
            "The estimated cost moves by {rises}. The gate allows {}.{}",
            change(allowed),
            cause.unwrap_or_default()
        ))
    }

    /// Arms within the scenario's margin of each other change places for no reason.
    fn new_best_arm(&self) -> Option<String> {
        let (before, after) = (self.best_arm_before()?, self.walk.last.scenarios[0].leader.as_ref()?);
        let amounts = self.walk.amounts();
        let lead = Decimal::from_f64(1.0 - self.setup.margin.0)?;
        let is_clear = (*amounts.get(after)?)? < (*amounts.get(before)?)? * lead;
        (is_clear && !self.setup.gate.winner_may_change)
            .then(|| format!("The best arm is now {after}, and was {before}."))
    }
}

/// A program that has gone back to direct calls changes no arm's cost, but it now pays that of another arm.
pub(super) fn dropped_scripts(walk: &Walk, setup: &Setup, accept_command: &str) -> (Step, Option<Check>) {
    const ID: &str = "way of calling";
    const WHAT: &str = "The program no longer lets scripts call its tools";
    let amounts = walk.amounts();
    let first = |is_mode: fn(Mode) -> bool| {
        let arm = &setup.arms.iter().find(|arm| is_mode(arm.mode))?.name;
        Some((arm, amounts[arm]?))
    };
    let mut failed = None;
    if let Some(((direct, now), (scripts, then))) = first(|mode| mode == Mode::Direct).zip(first(Mode::is_hosted))
        && float(now) > float(then) * (1.0 + setup.gate.cost_increase.0)
    {
        let (now, then, basis) = (usd(now), usd(then), wording::basis(setup.volume.tasks_per_month));
        let found = format!("{WHAT}, so it costs what {direct} does, {now} {basis}, where {scripts} costs {then}.");
        failed = Some(failure(&setup.name, ID, found, accepting(accept_command)));
    }
    (Step { id: ID.to_owned(), what: WHAT.to_owned(), kind: Kind::Workload, added: Amounts::new() }, failed)
}

/// Makes today's application the reference. `others` names what is accepted and has no price.
pub(super) fn accept(reference: &mut Reference, walk: &Walk, setup: &Setup, others: impl Iterator<Item = String>) {
    let accepted = &mut reference.accepted_usd_per_1000_tasks;
    accepted.clear();
    for step in
        walk.steps.iter().filter(|step| step.kind == Kind::Request || !is_negligible(&step.added, &walk.unchanged))
    {
        let per_thousand = |usd: Decimal| (usd / thousands_of_tasks(setup)).round_dp(4).normalize();
        accepted.insert(
            step.id.clone(),
            step.added.iter().filter_map(|(arm, usd)| Some((arm.clone(), per_thousand((*usd)?)))).collect(),
        );
    }
    accepted.extend(others.map(|id| (id, indexmap::IndexMap::new())));
    let [before, after] = [&walk.first, &walk.last].map(|results| &results.scenarios[0].leader);
    reference.best_arm = after.clone().filter(|_| after != before);
}
