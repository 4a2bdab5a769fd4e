//! Checks one scenario.

use std::collections::HashSet;

use super::judge::{self, Judge, failure, step};
use super::pairs::{Pair, pair_with_today};
use super::steps::{Amounts, Kind, Step, Walk};
use super::unrecorded::Unrecorded;
use super::wording;
use crate::analysis::{self, Terms};
use crate::experiment::prepared::{Prepared, programs};
use crate::experiment::recording::renames::{self, Names};
use crate::experiment::settings::{Experiment, Point};
use crate::experiment::simulate::{self, Simulation};
use crate::record::changes;
use crate::record::fixture::{Reference, Store};
use crate::record::{Case, Ending, Origin, Trial};
use crate::results::{Action, Change, Check, CheckKind, CheckedScenario, Evidence, Results, Setup, TrialRecord};
use crate::scenario::{Agent, Scenario};
use crate::tools::Access;
use crate::util::files::clip;
use crate::util::problem::Result;

/// The scenario's part of the report, and its failures.
pub(super) async fn check(
    experiment: &Experiment,
    point: &Point,
    earlier: Option<&Results>,
    accept: bool,
) -> Result<(CheckedScenario, Vec<Check>)> {
    let store = Store::to_replay(&point.scenario, experiment.fixtures.as_deref());
    let trials = store.trials()?;
    let mut scenario = Scenario::clone(&point.scenario);
    // The recording may lie under an earlier name, which is found only once the program's requests are known.
    if let Some(agent) = &mut scenario.agent {
        agent.may_offer_scripts = true;
    }
    let probed = programs::probed(experiment, &scenario.into(), &[]).await?;
    let prepared = Prepared::open(experiment, &probed, Access::Run { allow_writes: Vec::new() }).await?;
    let checked = match Comparison::of(&prepared, store, trials).await {
        Ok(Some(comparison)) => comparison.report(earlier, accept).await,
        Ok(None) => Ok(unrecorded_scenario(&prepared)),
        Err(problem) => Err(problem),
    };
    prepared.toolbox.close().await;
    checked
}

fn unrecorded_scenario(prepared: &Prepared) -> (CheckedScenario, Vec<Check>) {
    let (scenario, command) = (&prepared.scenario, prepared.command("run", "--live"));
    let mut summary = format!("It has no recording, so it is not yet measured. Measure it with `{command}`.");
    if scenario.is_private() {
        summary += " Git ignores its fixtures until the scenario says `commit_fixtures: true`.";
    }
    let mut failures = Vec::new();
    if scenario.gate.require_measured {
        failures.push(failure(&scenario.name, "behaviour is measured", summary.clone(), None));
    }
    let changes = vec![Change { id: "new scenario".to_owned(), summary, cost_usd: Amounts::new() }];
    (CheckedScenario { name: scenario.name.clone(), changes, ..CheckedScenario::default() }, failures)
}

/// A recording beside today's application.
struct Comparison<'p, 'a> {
    prepared: &'p Prepared<'a>,
    store: Store,
    names: Names,
    /// Today's, with only the tasks and arms that have trials.
    setup: Setup,
    records: Vec<TrialRecord>,
    pairs: Vec<Pair>,
    /// Today's simulation, if the recording is a simulation of something else.
    simulated: Option<Vec<TrialRecord>>,
}

impl<'p, 'a> Comparison<'p, 'a> {
    async fn of(prepared: &'p Prepared<'a>, mut store: Store, mut trials: Vec<Trial>) -> Result<Option<Self>> {
        if trials.is_empty() {
            let Some(renamed) = renames::renamed_recording(prepared, &store) else { return Ok(None) };
            (store, trials) = renamed;
        }
        let names = renames::rename(prepared, &mut trials);
        let Some(origin) = trials.iter().map(|trial| trial.origin).max() else { return Ok(None) };
        let setup = recorded_part(prepared.setup(origin), &trials);
        let tasks: HashSet<&String> = setup.tasks.iter().map(|task| &task.id).collect();
        let is_covered = |task: &Option<String>| task.as_ref().is_some_and(|id| tasks.contains(id));
        trials.retain(|trial| is_covered(&trial.key.task));
        if trials.is_empty() {
            return Ok(None);
        }
        prepared.rekey(&mut trials).await;
        let records = prepared.records(&trials);
        trials.retain(|trial| trial.key.case == Case::Typical);
        let mut pairs = pair_with_today(prepared, trials).await?;

        let mut simulated = None;
        let may_differ = |pair: &Pair| {
            !pair.causes.is_empty()
                || Simulation::is_outdated(prepared, &pair.recorded)
                || prepared.scenario.agent.is_some()
        };
        if origin == Origin::Simulated && pairs.iter().any(may_differ) {
            let mut records = simulate::run(prepared.experiment, prepared.point, false, false).await?.evidence.trials;
            records.retain(|record| is_covered(&record.task) && setup.arms.iter().any(|arm| arm.name == record.arm));
            simulated = Some(records);
            // A new solution makes its own calls, so it does not matter if the old one's no longer fit.
            for pair in pairs.iter_mut().filter(|pair| Simulation::is_outdated(prepared, &pair.recorded)) {
                pair.today.exchanges.clone_from(&pair.recorded.exchanges);
                pair.causes = changes::causes(&pair.recorded, &pair.today);
            }
        }
        Ok(Some(Self { prepared, store, names, setup, records, pairs, simulated }))
    }

    async fn report(self, earlier: Option<&Results>, accept: bool) -> Result<(CheckedScenario, Vec<Check>)> {
        let (prepared, setup) = (self.prepared, &self.setup);
        let mut reference = Reference::read(self.store.folder())?;
        let uses_scripts = prepared.scenario.agent.as_ref().is_some_and(Agent::uses_scripts);
        if accept {
            reference.uses_scripts = uses_scripts;
            reference.volume = Some(setup.volume.clone());
            let weights = prepared.scenario.tasks.iter().map(|task| (&task.id, task.weight));
            let weights: std::collections::HashMap<_, _> = weights.collect();
            reference.weights.extend(self.names.tasks.iter().map(|(then, now)| (then.clone(), weights[now])));
        }
        let weight_then = |(then, now): (&String, &String)| Some((now.clone(), *reference.weights.get(then)?));
        let renamed =
            Reference { weights: self.names.tasks.iter().filter_map(weight_then).collect(), ..reference.clone() };
        let walk = Walk::new(prepared, setup, &renamed, &self.pairs, self.records.clone(), self.simulated.clone());
        let (mut remarks, mut broken) = (self.remarks(), self.broken_calls(&walk));
        if accept {
            let others =
                remarks.iter().map(|remark| remark.id.clone()).chain(broken.iter().map(|check| check.name.clone()));
            judge::accept(&mut reference, &walk, setup, others);
            reference.write(self.store.writer()?.folder())?;
            let file = Reference::file(self.store.folder());
            prepared.experiment.note(format!("{}: accepted in {}; commit that file.", setup.name, file.display()));
        }
        broken.retain(|check| !reference.accepted_usd_per_1000_tasks.contains_key(&check.name));

        let unrecorded = Unrecorded::of(prepared, setup, &walk).await;
        let unmeasured = unrecorded.unmeasured(setup, &self.pairs, &walk);
        remarks.extend(unrecorded.steps);
        let accept_command = prepared.command("check", "--accept");
        if reference.uses_scripts && !uses_scripts {
            let (remark, failure) = judge::dropped_scripts(&walk, setup, &accept_command);
            remarks.push(remark);
            broken.extend(failure);
        }
        let judge = Judge::new(&walk, setup, &reference, remarks);
        let mut failures = [broken, judge.failures(&accept_command), self.against(earlier)?].concat();
        if let Some(unmeasured) = unmeasured.as_ref().filter(|_| setup.gate.require_measured && failures.is_empty()) {
            let found = "`gate.require_measured` asks for a live recording of the application as it is.".to_owned();
            let measure = step(Action::Record { fresh: false }, "Record it with", Some(unmeasured.command.clone()));
            failures.push(failure(&setup.name, "behaviour is measured", found, measure));
        }
        let is_measured = setup.provenance.origin.is_measured()
            && !self.pairs.iter().flat_map(|pair| &pair.causes).any(changes::Cause::affects_behaviour);
        let checked = CheckedScenario {
            name: setup.name.clone(),
            origin: Some(setup.provenance.origin),
            recorded: walk.first.scenarios[0].recorded.map(|[_, last]| last),
            tasks_per_month: setup.volume.tasks_per_month,
            arms: judge.arms(&unrecorded.added, is_measured),
            best_arm_before: judge.best_arm_before().cloned(),
            best_arm: walk.last.scenarios[0].leader.clone(),
            changes: judge.changes(),
            accepted: reference.accepted_usd_per_1000_tasks.keys().cloned().collect(),
            unmeasured,
        };
        Ok((checked, failures))
    }

    /// What has been renamed or removed, and what the program does that no arm does.
    fn remarks(&self) -> Vec<Step> {
        let remark = |id: String, what: String| Step { id, what, kind: Kind::Workload, added: Amounts::new() };
        let mut remarks = Vec::new();
        let own = Store::of(self.prepared.scenario, Origin::Live, self.prepared.experiment.fixtures.as_deref());
        if own.scenario_name() != self.store.scenario_name() {
            let (from, to) = (self.store.scenario_folder().display(), own.scenario_folder().display());
            let what = format!("The scenario is renamed; `git mv {from} {to}` lets `callcost run` find its recording");
            remarks.push(remark("renamed scenario".to_owned(), what));
        }
        for (noun, names) in [("task", &self.names.tasks), ("arm", &self.names.arms)] {
            for (then, now) in names.iter().filter(|(then, now)| then != now) {
                remarks.push(remark(format!("renamed {noun} {then}"), format!("The {noun} `{then}` is now `{now}`")));
            }
        }
        for (noun, name) in &self.names.gone {
            remarks.push(remark(
                format!("removed {noun} {name}"),
                format!("The {noun} `{name}` is gone, and in no figure"),
            ));
        }
        for name in programs::unmeasured_script_writes(self.prepared.scenario) {
            let what = format!(
                "The program lets scripts call `{name}`, which counts as a write. Every arm calls it directly, so no \
                 figure covers that; remove its `allowed_callers`, or add it to `agent.read` if it changes nothing"
            );
            remarks.push(remark(format!("scripts call {name}"), what));
        }
        remarks
    }

    /// One failure for each tool that a recorded call no longer fits.
    fn broken_calls(&self, walk: &Walk) -> Vec<Check> {
        let fresh = self.setup.provenance.origin != Origin::Simulated;
        let record = format!("{}{}", self.setup.commands.record, if fresh { " --fresh" } else { "" });
        let remedy = step(
            Action::Record { fresh },
            "If that is meant, accept it with `--accept`, or record again",
            Some(record),
        );
        let mut failures = Vec::new();
        for (name, sizes) in &walk.sizes {
            let Some(answer) = &sizes.broken else { continue };
            let is_offered = self.prepared.toolbox.tools().iter().any(|tool| tool.definition.name == *name);
            let found = format!("{}.", wording::broken_call(name, answer, is_offered));
            failures.push(failure(&self.setup.name, &format!("calls of {name}"), found, remedy.clone()));
            if is_offered && answer.handling != crate::record::Handling::Rejected {
                // A traceback gives its cause last.
                let mut lines = answer.result.trim().lines().map(|line| clip(line.trim(), 200));
                let ends: Vec<String> = lines.next().into_iter().chain(lines.next_back()).collect();
                self.prepared.experiment.note(format!("`{name}` answered: {}", ends.join(" … ")));
            }
        }
        let stopped = self
            .pairs
            .iter()
            .find(|pair| pair.recorded.ending == Ending::Answered && pair.today.ending != Ending::Answered);
        if let Some(Pair { today: Trial { key, ending: Ending::Failed(why), .. }, .. }) =
            stopped.filter(|_| failures.is_empty())
        {
            let task = key.task.as_deref().unwrap_or_default();
            let found =
                format!("The program no longer finishes `{task}` in {} on the recorded responses: {why}.", key.arm);
            failures.push(failure(&self.setup.name, "the program finishes", found, remedy.clone()));
        }
        failures
    }

    /// How the recording itself has moved since an earlier run. Tasks and names may differ between the two.
    fn against(&self, earlier: Option<&Results>) -> Result<Vec<Check>> {
        let Some(earlier) = earlier else { return Ok(Vec::new()) };
        analysis::check_comparable(earlier, &self.setup.name, self.setup.provenance.origin)?;
        let terms = Terms { baseline: Some(earlier), ..self.prepared.experiment.terms() };
        let evidence = Evidence { setup: self.setup.clone(), trials: self.records.clone() };
        let mut checks = analysis::analyse(vec![evidence], None, terms).checks;
        let compares = |kind: &CheckKind| {
            matches!(kind, CheckKind::Cost { .. } | CheckKind::PassRate { .. } | CheckKind::Winner { .. })
        };
        checks.retain(|check| !check.passed && check.kind.as_ref().is_some_and(compares));
        Ok(checks)
    }
}

/// Keeps the arms that have trials, and the tasks that have them in each of those arms.
fn recorded_part(mut setup: Setup, trials: &[Trial]) -> Setup {
    let cells: HashSet<(Option<&String>, &String)> =
        trials.iter().map(|trial| (trial.key.task.as_ref(), &trial.key.arm)).collect();
    setup.arms.retain(|arm| cells.iter().any(|(_, name)| **name == arm.name));
    setup.tasks.retain(|task| setup.arms.iter().all(|arm| cells.contains(&(Some(&task.id), &arm.name))));
    setup.provenance.sequential_limit = trials.iter().filter_map(|trial| trial.sequential_limit).max();
    setup
}
