//! What the recording does not cover: new tasks and arms, and how the model behaves after a change.

use std::collections::HashSet;

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

use super::pairs::Pair;
use super::steps::{Amounts, Kind, Step, Walk, amounts};
use crate::analysis::stats::default_rounds;
use crate::analysis::{self, DEFAULT_BUDGET, budget_for};
use crate::cost::billing;
use crate::experiment::prepared::Prepared;
use crate::experiment::prepared::programs::mismatch;
use crate::experiment::simulate;
use crate::record::changes::{Cause, is_relayed};
use crate::results::{ScenarioResult, Setup, Unmeasured};
use crate::scenario::{Scenario, Task};
use crate::util::words::{listed, usd};

/// Today's tasks and arms that have no trials.
pub(super) struct Unrecorded {
    pub steps: Vec<Step>,
    /// What the new tasks that could be simulated add.
    pub added: Amounts,
    /// What one round of the new tasks and arms should cost.
    round_usd: Option<Decimal>,
}

fn quoted<'n>(names: impl IntoIterator<Item = &'n String>) -> String {
    listed(names.into_iter().map(|name| format!("`{name}`")))
}

impl Unrecorded {
    /// `recorded` holds the tasks and arms that do have trials.
    pub async fn of(prepared: &Prepared<'_>, recorded: &Setup, walk: &Walk<'_>) -> Self {
        let scenario = &prepared.scenario;
        let recorded_tasks: HashSet<&String> = recorded.tasks.iter().map(|task| &task.id).collect();
        let new_tasks = scenario.tasks.iter().filter(|task| !recorded_tasks.contains(&task.id));
        let (mut solved, mut unsolved): (Vec<&Task>, Vec<&Task>) =
            new_tasks.partition(|task| !task.solutions.is_empty());
        let new_arms: Vec<&String> = scenario
            .arms
            .iter()
            .map(|arm| &arm.name)
            .filter(|name| recorded.arms.iter().all(|arm| arm.name != **name))
            .collect();

        let mean = |result: &ScenarioResult| {
            billing::sum(result.arms.iter().map(|arm| arm.per_task.cost_usd))?.checked_div(result.arms.len().into())
        };
        let (mut steps, mut added) = (Vec::new(), Amounts::new());
        let mut round_usd = Some(Decimal::ZERO);
        match simulated(prepared, &solved).await {
            Some(result) => {
                added = blended(&walk.amounts(), &amounts(&result), recorded, &solved);
                let what = format!(
                    "The task {} is new, and is simulated as a share of the same volume",
                    quoted(solved.iter().map(|task| &task.id))
                );
                steps.push(Step { id: "simulated tasks".to_owned(), what, kind: Kind::Workload, added: added.clone() });
                round_usd = mean(&result).map(|each| each * Decimal::from(solved.len() * scenario.arms.len()));
            }
            None => unsolved.append(&mut solved),
        }
        for (noun, names) in [("task", unsolved.iter().map(|task| &task.id).collect()), ("arm", new_arms.clone())] {
            if !Vec::is_empty(&names) {
                let what = format!("Not yet measured, and in no figure: the {noun} {}", quoted(names));
                steps.push(Step { id: format!("new {noun}s"), what, kind: Kind::Workload, added: Amounts::new() });
            }
        }
        let unknown_trials = unsolved.len() * scenario.arms.len() + new_arms.len() * recorded.tasks.len();
        let like_the_rest = mean(&walk.last.scenarios[0]).map(|each| each * Decimal::from(unknown_trials));
        Self { steps, added, round_usd: billing::sum([round_usd, like_the_rest]) }
    }

    /// Says that the recorded pass rates are not today's, if they are not, and how to measure again.
    pub fn unmeasured(&self, setup: &Setup, pairs: &[Pair], walk: &Walk) -> Option<Unmeasured> {
        let today = &walk.last.scenarios[0];
        let changed = pairs.iter().filter(|pair| pair.causes.iter().any(Cause::affects_behaviour));
        let stale: HashSet<_> = changed.clone().map(|pair| (&pair.recorded.key.task, &pair.recorded.key.arm)).collect();
        let is_measured = setup.provenance.origin.is_measured();
        // A live run knows a program only by its first request, and would keep the trials that differ after that.
        let looks_current = |pair: &Pair| is_relayed(&pair.recorded) && mismatch(&pair.recorded, &pair.today).is_none();
        let needs_fresh = is_measured && changed.clone().any(looks_current);
        let rounds = default_rounds(setup.tasks.len());
        let recorded_rounds = pairs.iter().map(|pair| pair.recorded.key.round).max().unwrap_or(1);
        let rounds_wanted = if is_measured { recorded_rounds } else { *rounds.start() };
        let date = today.recorded.map(|[_, last]| last.to_string()).unwrap_or_default();
        let state = match (is_measured, stale.is_empty()) {
            (false, _) => "The recording is simulated, so behaviour has not been measured".to_owned(),
            (true, false) => format!(
                "Behaviour has not been measured since the application changed, so the pass rates of {date} may no longer hold"
            ),
            (true, true) if self.steps.is_empty() => return None,
            (true, true) => "What is new has not been measured".to_owned(),
        };
        let typical = today.trials.iter().filter(|trial| trial.record.case == crate::record::Case::Typical);
        let replaced = typical
            .filter(|trial| !is_measured || needs_fresh || stale.contains(&(&trial.record.task, &trial.record.arm)));
        let one_round = billing::sum(replaced.map(|trial| trial.counts.cost_usd))
            .map(|all| all / Decimal::from(today.rounds.max(1)));
        // A default run goes on by itself for as long as a verdict needs.
        let is_default = rounds_wanted == *rounds.start() && setup.arms.len() > 1;
        let likely = if is_default { rounds_wanted.max(walk.rounds_for_verdict()) } else { rounds_wanted };
        let cost_usd =
            billing::sum([one_round, self.round_usd]).map(|round| (round * Decimal::from(likely)).round_dp(4));

        let mut command = setup.commands.live.clone();
        if needs_fresh {
            command += " --fresh";
        }
        if rounds_wanted != *rounds.start() {
            command += &format!(" --rounds {rounds_wanted}");
        }
        if let Some(budget) = cost_usd.map(budget_for).filter(|budget| *budget > DEFAULT_BUDGET) {
            command += &format!(" --budget {budget}");
        }
        let price = cost_usd.map(|cost| format!(", for about {}", usd(cost))).unwrap_or_default();
        Some(Unmeasured { summary: format!("{state}. A live run measures it{price}"), command, cost_usd })
    }
}

/// These tasks alone, simulated; `None` if there are none, or they cannot be.
async fn simulated(prepared: &Prepared<'_>, tasks: &[&Task]) -> Option<ScenarioResult> {
    tasks.first()?;
    let mut only = Scenario::clone(prepared.scenario);
    only.tasks = tasks.iter().copied().cloned().collect();
    let evidence = simulate::run(prepared.experiment, &only.into(), false, false).await.ok()?.evidence;
    analysis::analyse(vec![evidence], None, prepared.experiment.terms()).scenarios.pop()
}

/// What new tasks add, given what each arm would cost on the recorded tasks alone and on the new ones alone.
fn blended(recorded: &Amounts, new: &Amounts, setup: &Setup, tasks: &[&Task]) -> Amounts {
    let new_weight: f64 = tasks.iter().map(|task| task.weight).sum();
    let share = Decimal::from_f64(new_weight / (new_weight + setup.tasks.iter().map(|task| task.weight).sum::<f64>()));
    let added = |arm: &String, amount: Option<Decimal>| Some(((*new.get(arm)?)? - amount?) * share?);
    recorded.iter().map(|(arm, amount)| (arm.clone(), added(arm, *amount))).collect()
}
