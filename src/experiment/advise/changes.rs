//! Makes changes to the baseline, and gives the month that they come to.

use std::borrow::Cow;

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::api::{Settings, Text};
use crate::cost::meter;
use crate::experiment::prepared::LOOPBACK_CONCURRENCY;
use crate::experiment::simulate::{InArm, Player, Workload};
use crate::record::{Case, Draws, Ending, TrialKey};
use crate::results::{Adjustment, Evidence, Monthly, Setup, TrialRecord};
use crate::scenario::{Arm, Cache, Callers, ClearResults, Mode, ToolSearch};
use crate::simulator::Plan;
use crate::util::files::clip;
use crate::util::problem::Result;

/// A description that spells out its output grows by about this many characters of a result.
const EXAMPLE_LENGTH: usize = 120;

/// A workload in its first arm, which every change starts from.
pub struct Baseline<'a> {
    pub workload: &'a Workload<'a>,
    pub arm: &'a Arm,
    /// It has that arm alone, and a volume.
    pub setup: Setup,
    pub player: Player,
}

/// A month, and the trials that it rests on.
pub struct Costed {
    pub month: Monthly,
    pub records: Vec<TrialRecord>,
}

impl<'a> Baseline<'a> {
    /// `None` if the model, the API or the scenario's rules do not allow these changes together.
    pub fn with(&self, changes: &[Adjustment]) -> Option<InArm<'a>> {
        let (arm, scenario) = (changed_arm(self.arm, changes), self.workload.prepared.scenario);
        let model = self.workload.engine.book().model(&arm.model)?;
        let lacks_container =
            arm.mode.is_hosted() && (scenario.zero_data_retention || model.programmatic == Some(false));
        let searches_one_tool = arm.mode == Mode::SelfHosted && arm.tool_search.is_some();
        if (lacks_container || searches_one_tool) && !changes.is_empty() {
            return None;
        }
        let edit_settings = |settings: &mut Settings| self.lengthen_descriptions(settings, changes);
        self.workload.in_edited_arm(&arm, &edit_settings, &|plan| change_plan(plan, changes)).ok()
    }

    fn lengthen_descriptions(&self, settings: &mut Settings, changes: &[Adjustment]) {
        for change in changes {
            let Adjustment::DocumentOutputs(tools) = change else { continue };
            for tool in settings.tools.iter_mut().filter(|tool| tools.contains(&tool.name)) {
                let mut calls = self.workload.conversations.iter().flat_map(|one| one.plan.calls());
                let call = calls.find(|call| call.name == tool.name);
                let example = call.map(|call| clip(&call.answer.result, EXAMPLE_LENGTH)).unwrap_or_default();
                let description = tool.field("description").as_str().unwrap_or_default();
                tool.other.insert("description".to_owned(), format!("{description} Returns {example}").into());
            }
        }
    }

    /// A quick figure from the engine alone, with no range. It is near enough to rank many combinations by.
    pub fn rough_month(&self, changes: &[Adjustment]) -> Option<Monthly> {
        let changed = self.with(changes)?;
        self.month(&changed, changes, changed.records(Case::Typical, &self.workload.typical), None)
    }

    /// The month as `run --simulate` would give it; `None` if it is unpriced, or a task is left unfinished.
    pub async fn costed(&self, changed: &InArm<'_>, changes: &[Adjustment]) -> Result<Option<Costed>> {
        let records = match self.workload.is_recorded() {
            true => changed.records(Case::Typical, &self.workload.typical),
            false => self.played(changed).await?,
        };
        let draws = changed.mean_draws(&changed.spread(), &records);
        Ok(self.month(changed, changes, records.clone(), draws).map(|month| Costed { month, records }))
    }

    async fn played(&self, changed: &InArm<'_>) -> Result<Vec<TrialRecord>> {
        let Workload { prepared, trials, typical, .. } = self.workload;
        let records = stream::iter(0..trials.len()).map(|task| async move {
            let id = prepared.scenario.tasks[task].id.clone();
            let key = TrialKey { task: Some(id), arm: self.arm.name.clone(), round: 1, case: Case::Typical };
            let trial = self.player.play(changed, &key, *typical).await?;
            Ok(changed.record(&trials[task], Case::Typical, meter::trial(&trial), trial.ending == Ending::Answered))
        });
        records.buffered(LOOPBACK_CONCURRENCY).try_collect().await
    }

    fn month(
        &self,
        changed: &InArm,
        changes: &[Adjustment],
        records: Vec<TrialRecord>,
        draws: Option<Draws>,
    ) -> Option<Monthly> {
        let mut setup = self.setup.clone();
        (setup.arms[0].cache, setup.arms[0].draws) = (changed.arm.cache, draws);
        for change in changes {
            if let Adjustment::ShareContainers(tasks) = change {
                setup.volume.tasks_per_container = *tasks;
            }
        }
        Evidence { setup, trials: records }.monthly(self.workload.engine.book())
    }
}

pub fn changed_arm(baseline: &Arm, changes: &[Adjustment]) -> Arm {
    let mut arm = baseline.clone();
    for change in changes {
        match change {
            Adjustment::Mode(mode) => arm.mode = *mode,
            Adjustment::DirectTools(tools) => {
                arm.callers.extend(tools.iter().map(|tool| (tool.clone(), Callers::Direct)))
            }
            Adjustment::ToolSearch(is_on) => arm.tool_search = is_on.then_some(ToolSearch::Bm25),
            Adjustment::Cache(cache) => (arm.cache, arm.cache_ttl, arm.sets_cache) = (*cache, None, true),
            Adjustment::CacheTtl(ttl) => (arm.cache, arm.cache_ttl, arm.sets_cache) = (Cache::Warm, Some(*ttl), true),
            Adjustment::ClearResults(is_on) => arm.clear_results = is_on.then(ClearResults::default),
            Adjustment::Model(model) => arm.model.clone_from(model),
            Adjustment::DocumentOutputs(_) | Adjustment::ShareContainers(_) | Adjustment::TrimResults(_) => {}
        }
    }
    arm
}

fn change_plan(plan: &mut Cow<Plan>, changes: &[Adjustment]) {
    for change in changes {
        match change {
            Adjustment::DocumentOutputs(_) if plan.calls().any(|call| !call.documented) => {
                for call in plan.to_mut().calls_mut() {
                    call.documented = true;
                }
            }
            Adjustment::TrimResults(tool) if plan.calls().any(|call| call.name == *tool) => {
                cut_results(plan.to_mut(), tool, 0.5)
            }
            _ => {}
        }
    }
}

/// Has a tool return only this share of each result.
pub fn cut_results(plan: &mut Plan, tool: &str, share: f64) {
    for call in plan.calls_mut().filter(|call| call.name == tool) {
        let result = &call.answer.result;
        call.answer.result = Text::from(&result[..result.floor_char_boundary((result.len() as f64 * share) as usize)]);
    }
}
