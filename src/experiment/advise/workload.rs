//! A scenario's tasks, and what a month of them comes to once some changes are made.

use std::borrow::Cow;
use std::sync::Arc;

use rust_decimal::Decimal;

use crate::api::{self, Settings, Text};
use crate::cost::billing::{Month, warm_share};
use crate::cost::cache::Life;
use crate::cost::meter;
use crate::experiment::prepared::{Prepared, programs};
use crate::record::{Ending, Origin, Trial, changes};
use crate::results::Adjustment;
use crate::runner::request;
use crate::scenario::{Arm, Cache, CacheTtl, Callers, ClearResults, Mode, ToolSearch, Volume};
use crate::simulator::{self, Anchor, Draw, Engine, Estimate, Plan, Preamble, Totals};
use crate::util::decimal::float;
use crate::util::files::clip;
use crate::util::problem::Result;

/// A description that spells out its output grows by about this many characters of a result.
const EXAMPLE_LENGTH: usize = 120;

/// What a task's solution does, or one conversation of a recorded trial.
pub struct Conversation {
    /// Its share of the month's tasks.
    pub share: f64,
    /// How many times a live round would hold it.
    pub per_round: f64,
    pub plan: Plan,
    /// Set for an agent's conversation that has none of its main tools. No change is tried on it.
    pub own_preamble: Option<Arc<Preamble>>,
    /// The usage that was recorded for it.
    anchor: Option<Anchor>,
}

pub struct Workload<'a> {
    pub prepared: &'a Prepared<'a>,
    pub engine: Engine,
    pub baseline: &'a Arm,
    pub conversations: Vec<Conversation>,
    pub volume: Volume,
    pub month: Month<'a>,
}

/// The workload with some changes made, and its texts counted.
pub struct Changed {
    pub arm: Arm,
    pub preamble: Arc<Preamble>,
    pub estimates: Vec<Estimate>,
    pub warm_share: f64,
    tasks_per_container: u64,
}

/// What a month comes to under one draw.
#[derive(Clone, Copy)]
pub struct MonthTotal {
    pub usd: f64,
    /// The time of the mean task.
    pub seconds: f64,
    pub fits: bool,
}

impl<'a> Workload<'a> {
    /// The baseline's live recording if that is whole and current, and otherwise what the solutions do.
    pub async fn open(prepared: &'a Prepared<'a>, trials: Vec<Trial>, volume: Volume) -> Result<Self> {
        let (scenario, book) = (prepared.scenario, &prepared.experiment.book);
        let recorded = current(prepared, trials).await;
        // An agent that has a recording is not started.
        let has_solutions = scenario.agent.is_none() && scenario.tasks.iter().all(|task| !task.solutions.is_empty());
        let mut solved = Default::default();
        if has_solutions || recorded.is_empty() {
            solved = simulator::solve(scenario, &prepared.toolbox).await?;
        }
        let (engine, baseline) = (Engine::new(book.clone()), &scenario.arms[0]);
        let settings = request::settings(scenario, baseline, prepared.toolbox.tools(), prepared.toolbox.redactor());
        let weights: f64 = scenario.tasks.iter().map(|task| task.weight).sum();
        let mut conversations = Vec::new();
        for task in &scenario.tasks {
            let (share, solution) = (task.weight / weights, solved.remove(&task.id));
            let trials: Vec<&Trial> =
                recorded.iter().filter(|trial| trial.key.task.as_ref() == Some(&task.id)).collect();
            for trial in trials.iter().flat_map(|trial| changes::conversations(trial).into_values()) {
                let mut plan = Plan::from_trial(&trial);
                // A direct trial does not show what a script would be, or would print.
                for (turn, solved) in plan.turns.iter_mut().zip(solution.iter().flat_map(|plan| &plan.turns)) {
                    if turn.script.is_none() {
                        (turn.script, turn.printed) = (solved.script.clone(), solved.printed.clone());
                    }
                }
                let is_main =
                    trial.settings.tools.iter().any(|tool| settings.tools.iter().any(|main| main.name == tool.name));
                let preamble = engine.preamble(if is_main { &settings } else { &trial.settings }).ok();
                let anchor =
                    preamble.clone().map(|as_run| Anchor::new(Estimate::new(as_run, &plan), &meter::trial(&trial)));
                let (per_round, own_preamble) = (1.0 / trials.len() as f64, preamble.filter(|_| !is_main));
                conversations.push(Conversation { share: share * per_round, per_round, plan, own_preamble, anchor });
            }
            if let Some(mut plan) = solution.filter(|_| trials.is_empty()) {
                if baseline.cache != Cache::None {
                    plan.turns[0].prompt = format!("{}\n{}", request::tag(0), &*plan.turns[0].prompt).into();
                }
                conversations.push(Conversation { share, per_round: 1.0, plan, own_preamble: None, anchor: None });
            }
        }
        for turn in conversations.iter_mut().flat_map(|one| one.plan.turns.iter_mut().skip(1)) {
            turn.pause_us = volume.user_gap.map_or(0, |gap| gap.0.as_micros() as u64);
        }
        let month = Month::new(book, volume.tasks_per_month.unwrap_or_default(), volume.free_hours_used);
        Ok(Self { prepared, engine, baseline, conversations, volume, month })
    }

    pub fn is_measured(&self) -> bool {
        self.conversations.iter().all(|one| one.anchor.is_some())
    }

    /// `None` if the model, the API or the scenario's rules do not allow these changes together.
    pub fn with(&self, changes: &[Adjustment]) -> Option<Changed> {
        let Prepared { scenario, toolbox, .. } = self.prepared;
        let arm = changed_arm(self.baseline, changes);
        let model = self.engine.book().model(&arm.model)?;
        let mut settings = request::settings(scenario, &arm, toolbox.tools(), toolbox.redactor());
        let lacks_container =
            arm.mode.is_hosted() && (scenario.zero_data_retention || model.programmatic == Some(false));
        let searches_one_tool = arm.mode == Mode::SelfHosted && arm.tool_search.is_some();
        let is_refused =
            lacks_container || searches_one_tool || !api::rejections(&settings, &model.abilities()).is_empty();
        if is_refused && !changes.is_empty() {
            return None;
        }
        let mut tasks_per_container = self.volume.tasks_per_container;
        for change in changes {
            match change {
                Adjustment::ShareContainers(tasks) => tasks_per_container = *tasks,
                Adjustment::DocumentOutputs(tools) => self.lengthen_descriptions(&mut settings, tools),
                _ => {}
            }
        }
        let preamble = self.engine.preamble(&settings).ok()?;
        let estimate = |one: &Conversation| match &one.own_preamble {
            Some(own) => Estimate::new(own.clone(), &one.plan),
            None => Estimate::new(preamble.clone(), &changed_plan(&one.plan, changes)),
        };
        let life = if arm.cache_ttl == Some(CacheTtl::OneHour) { Life::Long } else { Life::Short };
        Some(Changed {
            estimates: self.conversations.iter().map(estimate).collect(),
            warm_share: if arm.cache == Cache::Cold {
                0.0
            } else {
                warm_share(&self.volume, life.at(model.provider.unwrap_or_default()))
            },
            arm,
            preamble,
            tasks_per_container,
        })
    }

    fn lengthen_descriptions(&self, settings: &mut Settings, tools: &[String]) {
        for tool in settings.tools.iter_mut().filter(|tool| tools.contains(&tool.name)) {
            let call = self.conversations.iter().flat_map(|one| one.plan.calls()).find(|call| call.name == tool.name);
            let example = call.map(|call| clip(&call.answer.result, EXAMPLE_LENGTH)).unwrap_or_default();
            let description = format!("{} Returns {example}", tool.field("description").as_str().unwrap_or_default());
            tool.other.insert("description".to_owned(), description.into());
        }
    }

    /// `None` if the model is unpriced.
    pub fn month_of(&self, changed: &Changed, draw: &Draw) -> Option<MonthTotal> {
        let minimum = float(self.engine.book().container.minimum_minutes);
        let (mut usd, mut minutes, mut seconds, mut fits) = (0.0, 0.0, 0.0, true);
        for (one, estimate) in self.conversations.iter().zip(&changed.estimates) {
            let totals = one.totals(estimate, draw);
            usd += one.share * totals.token_usd(changed.warm_share)?;
            if totals.container_minutes > 0.0 {
                // The minimum hides a short span, which is then at most the time of the whole task.
                let paused: f64 = one.plan.turns.iter().map(|turn| turn.pause_us as f64 / 1e6).sum();
                let span = totals.container_minutes.min((totals.seconds + paused) / 60.0);
                minutes += one.share * span.max(minimum / changed.tasks_per_container as f64);
            }
            seconds += one.share * totals.seconds;
            fits &= totals.fits;
        }
        let containers = self.month.container_usd(Decimal::try_from(minutes).ok()?);
        Some(MonthTotal { usd: usd * self.month.tasks as f64 + float(containers), seconds, fits })
    }
}

impl Conversation {
    pub fn totals(&self, estimate: &Estimate, draw: &Draw) -> Totals {
        self.anchor.as_ref().map_or_else(|| estimate.totals(draw), |anchor| anchor.totals(estimate, draw))
    }
}

/// The baseline's finished live trials; none unless every task has one that today's scenario would send again.
async fn current(prepared: &Prepared<'_>, mut trials: Vec<Trial>) -> Vec<Trial> {
    let scenario = prepared.scenario;
    trials
        .retain(|trial| matches!(prepared.locate(&trial.key), Some((Some(_), 0))) && trial.ending == Ending::Answered);
    prepared.rekey(&mut trials).await;
    trials.retain(|trial| {
        if scenario.agent.is_some() {
            return programs::mismatch(trial, &prepared.new_trial(trial.key.clone(), Origin::Live, 0)).is_none();
        }
        let texts = |turns: &[api::Raw]| turns.iter().map(|turn| turn.get().to_owned()).collect::<Vec<_>>();
        prepared.settings().next() == Some(trial.settings.json())
            && texts(&prepared.turns(trial)) == texts(&trial.prompts)
    });
    let is_recorded = |id: &String| trials.iter().any(|trial| trial.key.task.as_ref() == Some(id));
    if scenario.tasks.iter().all(|task| is_recorded(&task.id)) { trials } else { Vec::new() }
}

fn changed_arm(baseline: &Arm, changes: &[Adjustment]) -> Arm {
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

fn changed_plan<'p>(plan: &'p Plan, changes: &[Adjustment]) -> Cow<'p, Plan> {
    let mut plan = Cow::Borrowed(plan);
    for change in changes {
        match change {
            Adjustment::DocumentOutputs(_) => {
                for call in plan.to_mut().turns.iter_mut().flat_map(|turn| turn.batches.iter_mut().flatten()) {
                    call.documented = true;
                }
            }
            Adjustment::TrimResults(tool) => plan = Cow::Owned(with_results_cut(&plan, tool, 0.5)),
            _ => {}
        }
    }
    plan
}

/// The plan in which a tool returns only this share of each result.
pub fn with_results_cut(plan: &Plan, tool: &str, share: f64) -> Plan {
    let mut plan = plan.clone();
    for call in
        plan.turns.iter_mut().flat_map(|turn| turn.batches.iter_mut().flatten()).filter(|call| call.name == tool)
    {
        let result = &call.answer.result;
        call.answer.result = Text::from(&result[..result.floor_char_boundary((result.len() as f64 * share) as usize)]);
    }
    plan
}
