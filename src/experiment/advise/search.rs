//! Which changes are worth trying, and the best combination of them.

use indexmap::{IndexMap, IndexSet};

use super::changes::Baseline;
use crate::results::Adjustment;
use crate::scenario::{Cache, CacheTtl, Mode};
use crate::util::decimal::float;

/// A step joins a combination only if it takes this share off today's bill.
const LEAST_GAIN: f64 = 0.01;
/// How many tasks are taken to share a container.
const TASKS_PER_SHARED_CONTAINER: u64 = 10;
/// A script has little to save on a tool that is called once and returns no more than this.
const SMALL_RESULT_BYTES: usize = 2000;
const MOST_MODELS: usize = 3;

/// The changes that apply to a workload.
pub struct Candidates {
    pub modes: Vec<Adjustment>,
    /// Changes that work in any mode.
    pub general: Vec<Adjustment>,
    /// Changes that matter only where scripts run.
    pub for_scripts: Vec<Adjustment>,
    /// Changes that could alter answers, or whose whole cost is not known.
    pub apart: Vec<Adjustment>,
}

impl Candidates {
    pub fn of(baseline: &Baseline) -> Self {
        let arm = baseline.arm;
        let mut modes = vec![Mode::Direct, Mode::Programmatic, Mode::Mixed];
        let mut apart = cheaper_models(baseline);
        // What a sandbox of one's own costs is not counted, so it is a rival only where the container cannot be had.
        if arm.mode == Mode::Direct && baseline.with(&[Adjustment::Mode(Mode::Programmatic)]).is_none() {
            modes.push(Mode::SelfHosted);
        } else if arm.mode != Mode::SelfHosted {
            apart.push(Adjustment::Mode(Mode::SelfHosted));
        }
        let mut general = vec![Adjustment::ToolSearch(arm.tool_search.is_none())];
        general
            .extend([Cache::Warm, Cache::None].into_iter().filter(|cache| *cache != arm.cache).map(Adjustment::Cache));
        let has_long_cache = arm.cache_ttl == Some(CacheTtl::OneHour);
        general.push(Adjustment::CacheTtl(if has_long_cache { CacheTtl::FiveMinutes } else { CacheTtl::OneHour }));
        general.push(Adjustment::ClearResults(arm.clear_results.is_none()));
        let modes = modes.into_iter().filter(|mode| *mode != arm.mode).map(Adjustment::Mode).collect();
        Self { modes, general, for_scripts: for_scripts(baseline), apart }
    }

    /// The cheapest combination that adding one step at a time finds. Another mode must win by the scenario's margin.
    pub fn best_combination(&self, baseline: &Baseline) -> Vec<Adjustment> {
        let cost =
            |changes: &[Adjustment]| baseline.rough_month(changes).map_or(f64::INFINITY, |month| float(month.usd));
        let least_gain = LEAST_GAIN * cost(&[]);
        let improved = |mut changes: Vec<Adjustment>| {
            let mut lowest = cost(&changes);
            for step in self.general.iter().chain(&self.for_scripts) {
                let mut tried = changes.clone();
                tried.retain(|other| !(is_about_caching(other) && is_about_caching(step)));
                tried.push(step.clone());
                let usd = cost(&tried);
                if usd < lowest - least_gain {
                    (changes, lowest) = (tried, usd);
                }
            }
            (changes, lowest)
        };
        let (in_same_mode, cost_in_same_mode) = improved(Vec::new());
        let in_other_mode =
            self.modes.iter().map(|mode| improved(vec![mode.clone()])).min_by(|a, b| a.1.total_cmp(&b.1));
        let margin = baseline.setup.margin.0;
        in_other_mode
            .filter(|(_, usd)| usd * (1.0 + margin) < cost_in_same_mode)
            .map_or(in_same_mode, |(changes, _)| changes)
    }
}

fn is_about_caching(change: &Adjustment) -> bool {
    matches!(change, Adjustment::Cache(_) | Adjustment::CacheTtl(_))
}

fn for_scripts(baseline: &Baseline) -> Vec<Adjustment> {
    let mut undocumented = IndexSet::new();
    let mut is_small: IndexMap<&String, bool> = IndexMap::new();
    for conversation in &baseline.workload.conversations {
        let mut called = IndexSet::new();
        for call in conversation.plan.calls().filter(|call| call.repeatable) {
            let is_first_call = called.insert(&call.name);
            *is_small.entry(&call.name).or_insert(true) &=
                is_first_call && call.answer.result.len() <= SMALL_RESULT_BYTES;
            if !call.documented {
                undocumented.insert(call.name.clone());
            }
        }
    }
    let small: Vec<String> =
        is_small.iter().filter(|(_, is_small)| **is_small).map(|(name, _)| (*name).clone()).collect();
    let mut changes = Vec::new();
    if !small.is_empty() && small.len() < is_small.len() {
        changes.push(Adjustment::DirectTools(small));
    }
    if !undocumented.is_empty() {
        changes.push(Adjustment::DocumentOutputs(undocumented.into_iter().collect()));
    }
    if baseline.setup.volume.tasks_per_container < TASKS_PER_SHARED_CONTAINER {
        changes.push(Adjustment::ShareContainers(TASKS_PER_SHARED_CONTAINER));
    }
    changes
}

/// For each lower price, the maker's model that the price book lists first, which is its newest.
fn cheaper_models(baseline: &Baseline) -> Vec<Adjustment> {
    let book = baseline.workload.engine.book();
    let maker = book.name(&baseline.arm.model).split('-').next();
    let mut lowest = book.model(&baseline.arm.model).and_then(|model| model.input);
    let mut models = Vec::new();
    for (id, model) in &book.models {
        let is_current = model.retired != Some(true) && model.retires.is_none();
        if is_current && id.split('-').next() == maker && model.input.is_some() && model.input < lowest {
            lowest = model.input;
            models.push(Adjustment::Model(id.clone()));
        }
    }
    models.truncate(MOST_MODELS);
    models
}
