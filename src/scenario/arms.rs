//! An arm: a mode with its settings.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::settings::{Cache, CacheTtl, Callers, ClearResults, Mode, ToolSearch};
use super::spec::{ArmSpec, ClearResultsSpec, ScenarioSpec};
use super::tool::{Family, ToolOptions};
use crate::api::Settings;
use crate::util::problem::Result;
use crate::util::yaml::Document;

const MOST_ARMS: usize = 64;
/// The fields of a request that a trial depends on, and where each is set.
const OWN_FIELDS: [(&str, &str); 6] = [
    ("model", "use the arm's `model`"),
    ("tools", "list them under the scenario's `tools`"),
    ("messages", "they come from the tasks"),
    ("container", "callcost passes on the one that the API names"),
    ("stream", "callcost streams, to time the first token"),
    ("betas", "use the arm's `betas`"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    pub name: String,
    /// The entry's key, such as `arms.direct`, for messages.
    pub key: String,
    pub mode: Mode,
    /// Empty until an agent's program has shown its own, unless the scenario names another.
    pub model: String,
    pub cache: Cache,
    /// Whether callcost places the cache markers. An agent's program otherwise keeps its own.
    pub sets_cache: bool,
    pub effort: Option<String>,
    /// The API's `thinking` object.
    pub thinking: Option<Value>,
    pub parallel: bool,
    pub tool_search: Option<ToolSearch>,
    /// The code execution tool's `type`, if the arm names one.
    pub code_execution: Option<String>,
    pub callers: IndexMap<String, Callers>,
    pub tool_choice: Option<Value>,
    /// `None` leaves the cache markers with the life that they have.
    pub cache_ttl: Option<CacheTtl>,
    pub clear_results: Option<ClearResults>,
    /// Fields that are laid over the request, after everything else.
    pub request: Map<String, Value>,
    pub betas: Vec<String>,
    /// Whether a write is called directly unless the scenario says otherwise. Only an old recording has it off.
    pub direct_writes: bool,
}

impl Arm {
    /// Who may call a tool in this arm. Of the patterns that match, the one that spells out most of the name counts.
    pub fn callers_of(&self, name: &str, options: &ToolOptions) -> Callers {
        let matching = self.callers.iter().filter(|(pattern, _)| WildMatch::new(pattern).matches(name));
        let named = matching.min_by_key(|(pattern, _)| {
            (name.len() - pattern.replace(['*', '?'], "").len(), pattern.matches('*').count())
        });
        let chosen = named.map(|(_, callers)| *callers).or(options.caller);
        match self.mode {
            Mode::Direct => Callers::Direct,
            _ if options.is_for_write && self.direct_writes => chosen.unwrap_or(Callers::Direct),
            Mode::Mixed => chosen.unwrap_or(Callers::Both),
            Mode::Programmatic | Mode::SelfHosted => chosen.unwrap_or(Callers::Code),
        }
    }
}

pub(super) fn resolve(scenario: &ScenarioSpec, document: &Document) -> Result<Vec<Arm>> {
    let default = ["direct", "programmatic"].map(|name| (name.to_owned(), ArmSpec::default())).into();
    let mut arms: Vec<Arm> = Vec::new();
    for (name, spec) in scenario.arms.as_ref().unwrap_or(&default) {
        let key = format!("arms.{name}");
        let problem = |field: &str, message: &str| document.problem(&format!("{key}.{field}"), message);
        let no_mode =
            || problem("mode", "the arm has no mode").help("add `mode: direct`, programmatic, mixed or self-hosted");
        let mode = spec.mode.or_else(|| Mode::deserialize(json!(name)).ok()).ok_or_else(no_mode)?;
        if mode == Mode::SelfHosted && spec.tool_search.is_some() {
            return Err(problem("tool_search", "a self-hosted arm has one tool, so there is nothing to search"));
        }
        let code_execution = code_execution(spec, &key, document)?;
        check_request_keys(spec, scenario, &key, document)?;
        let (mut models, own) = (&spec.model.as_ref().unwrap_or(&scenario.model)[..], [String::new()]);
        if models.is_empty() && scenario.agent.is_some() {
            models = &own;
        } else if models.is_empty() {
            return Err(document.problem("model", "the key `model` is missing").help("add `model:`"));
        } else if models.iter().any(|model| model.trim().is_empty()) {
            return Err(document.problem("model", "the model is empty").help("`callcost prices` lists the models"));
        }
        for model in models.iter() {
            let short_id = model.trim_start_matches("claude-");
            let name = if models.len() == 1 { name.clone() } else { format!("{name}@{short_id}") };
            if arms.iter().any(|arm| arm.name == name) || arms.len() == MOST_ARMS {
                let message = format!("`{name}` repeats an arm, or passes the limit of {MOST_ARMS} arms");
                return Err(problem("model", &message));
            }
            arms.push(Arm {
                name,
                key: key.clone(),
                mode,
                model: model.trim().to_owned(),
                cache: spec.cache.or(scenario.cache).unwrap_or_default(),
                sets_cache: scenario.agent.is_none() || spec.cache.or(scenario.cache).is_some(),
                effort: spec.effort.clone().or_else(|| scenario.effort.clone()),
                thinking: spec.thinking.as_ref().or(scenario.thinking.as_ref()).map(thinking),
                parallel: spec.parallel.unwrap_or(true),
                tool_search: spec.tool_search,
                code_execution: code_execution.clone(),
                callers: spec.callers.clone(),
                direct_writes: true,
                tool_choice: spec.tool_choice.as_ref().map(typed),
                cache_ttl: spec.cache_ttl,
                clear_results: spec.clear_results.and_then(clear_results),
                request: spec.request.clone(),
                betas: spec.betas.iter().flat_map(|list| list.split(',')).map(|beta| beta.trim().to_owned()).collect(),
            });
        }
    }
    if arms.is_empty() {
        return Err(document.problem("arms", "the scenario has no arm").help("remove `arms` to get the default two"));
    }
    Ok(arms)
}

/// The `type` of the code execution tool, if the arm names a version.
fn code_execution(spec: &ArmSpec, key: &str, document: &Document) -> Result<Option<String>> {
    const PREFIX: &str = "code_execution_";
    let Some(version) = &spec.code_execution else { return Ok(None) };
    let kind = format!("{PREFIX}{}", version.0.trim_start_matches(PREFIX));
    if Family::of(&kind).is_none() {
        let known: Vec<&str> = Family::TYPES.iter().filter_map(|(kind, _)| kind.strip_prefix(PREFIX)).collect();
        let problem =
            document.problem(&format!("{key}.code_execution"), "this is not a version of the code execution tool");
        return Err(problem.help(format!("choose from: {}", known.join(", "))));
    }
    Ok(Some(kind))
}

fn check_request_keys(spec: &ArmSpec, scenario: &ScenarioSpec, key: &str, document: &Document) -> Result<()> {
    let problem = |field: &str, message: String| document.problem(&format!("{key}.{field}"), message);
    if spec.cache_ttl.is_some() && spec.cache.or(scenario.cache) == Some(Cache::None) {
        let problem = problem("cache_ttl", "the arm caches nothing, so `cache_ttl` changes nothing".to_owned());
        return Err(problem.help("give the arm `cache: warm` or `cache: cold`"));
    }
    if spec.clear_results.and_then(clear_results).is_some_and(|clear| clear.trigger == 0) {
        return Err(problem("clear_results", "the trigger must be at least 1 token".to_owned()));
    }
    if let Some((field, help)) = OWN_FIELDS.into_iter().find(|(field, _)| spec.request.contains_key(*field)) {
        return Err(problem(&format!("request.{field}"), format!("`request` cannot set `{field}`")).help(help));
    }
    if let Err(error) = Settings::default().patched(&spec.request) {
        return Err(problem("request", format!("this is not part of a request: {error}")));
    }
    let is_name = |beta: &str| !beta.is_empty() && beta.bytes().all(|byte| byte.is_ascii_graphic());
    match spec.betas.iter().find(|list| !list.split(',').map(str::trim).all(is_name)) {
        Some(beta) => Err(problem("betas", format!("`{beta}` is not the name of a beta"))),
        None => Ok(()),
    }
}

fn clear_results(written: ClearResultsSpec) -> Option<ClearResults> {
    match written {
        ClearResultsSpec::Switch(is_on) => is_on.then(ClearResults::default),
        ClearResultsSpec::Trigger(trigger) => Some(ClearResults { trigger, ..ClearResults::default() }),
        ClearResultsSpec::Settings(settings) => Some(settings),
    }
}

fn thinking(written: &Value) -> Value {
    match written {
        Value::Bool(true) => typed(&json!("adaptive")),
        Value::Bool(false) => typed(&json!("disabled")),
        Value::Number(budget) => json!({ "type": "enabled", "budget_tokens": budget }),
        other => typed(other),
    }
}

/// A bare word stands for an object of that `type`.
fn typed(written: &Value) -> Value {
    if written.is_string() { json!({ "type": written }) } else { written.clone() }
}
