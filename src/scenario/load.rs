//! Finds scenario files, and turns each into a checked `Scenario`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};

use super::paths::{at, existing, read_text};
use super::spec::{ArmSpec, ScenarioSpec};
use super::values::{List, Share, TextOrFile};
use super::{Scenario, Workspace, agent, arms, as_typed, private, tasks, template, tool_entries, unused};
use crate::privacy::redact::Redactor;
use crate::util::problem::{Problem, Result};
use crate::util::yaml::Document;

/// The top-level keys that `--set` and `--sweep` can change, besides parameters.
const SETTINGS: [&str; 5] = ["cache", "effort", "max_tokens", "max_passes", "max_requests"];

/// What the command line changes in a scenario.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Runs every arm on this model.
    pub model: Option<String>,
    /// New values for parameters and settings, as typed.
    pub set: Vec<(String, String)>,
    /// Keeps only these arms, if any are named.
    pub arms: Vec<String>,
    /// Keeps only these tasks, if any are named.
    pub tasks: Vec<String>,
}

/// The scenario files among these paths. A folder gives the YAML files directly in it, or in its `scenarios/`.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.exists() {
            let problem = Problem::new(format!("there is no file or folder named {}", path.display()));
            return Err(
                problem.help("name a scenario file or its folder, or write a first one with `callcost init DIR`")
            );
        }
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let folder = Some(path.join("scenarios")).filter(|nested| nested.is_dir()).unwrap_or(path.clone());
        let entries = std::fs::read_dir(&folder).map_err(|error| Problem::io("read", &folder, error))?;
        let is_scenario = |file: &PathBuf| {
            file.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
                && !file.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
        };
        let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_scenario).collect();
        if files.is_empty() {
            let problem = Problem::new(format!("{} holds no scenario (.yaml) file", folder.display()));
            return Err(problem.help("`callcost init DIR` writes one"));
        }
        files.sort();
        found.append(&mut files);
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(found)
}

impl Scenario {
    /// Reads and checks a scenario file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path.as_ref(), &Overrides::default())
    }

    /// Reads and checks a scenario file, changed as the command line asks.
    pub fn load_with(path: &Path, overrides: &Overrides) -> Result<Self> {
        let scenario = Self::checked(Document::read(path)?, overrides)?;
        for key in scenario.changed.keys().filter(|key| scenario.params.contains_key(*key)) {
            let mut without = overrides.clone();
            without.set.retain(|(other, _)| other != key);
            if let Ok(unchanged) = Self::checked(scenario.document.clone(), &without) {
                unused::check_parameter(key, &scenario, &unchanged).map_err(|p| p.in_file(scenario.path()))?;
            }
        }
        Ok(scenario)
    }

    fn checked(document: Document, overrides: &Overrides) -> Result<Self> {
        let mut spec: ScenarioSpec = document.parse()?;
        let mut spelled = as_typed::restore(&mut spec, &document)?;
        let changed = apply(&mut spec, &mut spelled, overrides).map_err(|problem| problem.in_file(document.path()))?;
        check_ranges(&spec, &document)?;
        let system = match &spec.system {
            None => None,
            Some(TextOrFile::Text(text)) => {
                Some(template::fill(text, &spelled).map_err(|p| at(p, &document, "system"))?)
            }
            // The application's own prompt may have placeholders that are not ours.
            Some(file) => Some(template::fill_known(&read_text(file, &document, "system")?, &spelled)),
        };
        let agent = agent::resolve(&spec, &document)?;
        let workspace = spec.workspace.take().unwrap_or_default();
        let stem = document.path().file_stem().unwrap_or_default().to_string_lossy();
        let tools = tool_entries::resolve(std::mem::take(&mut spec.tools), &document)?;
        let tasks = tasks::resolve(&spec, &spelled, &document)?;
        let mut scenario = Self {
            name: spec.name.clone().unwrap_or_else(|| stem.into_owned()),
            agent,
            system: system.filter(|text| !text.trim().is_empty()),
            max_tokens: spec.max_tokens.unwrap_or(16_000),
            max_passes: spec.max_passes.unwrap_or(50),
            max_requests: spec.max_requests.unwrap_or(1000),
            script_timeout: spec.script_timeout.map_or(Duration::from_secs(30), |span| span.0),
            inputs: private::inputs(&spec, &document, &tools, &tasks),
            has_private_inputs: Default::default(),
            released_names: Default::default(),
            tools,
            tasks,
            arms: arms::resolve(&spec, &document)?,
            workspace: Workspace {
                folder: workspace.folder.map(|folder| existing(&folder, &document, "workspace.folder")).transpose()?,
                wrapper: workspace.wrapper.filter(|command| !command.is_empty()),
                allow: workspace.allow,
            },
            description: spec.description,
            params: spec.params,
            changed,
            is_filtered: !overrides.arms.is_empty() || !overrides.tasks.is_empty(),
            weights_left_out: Vec::new(),
            volume: spec.volume,
            gate: spec.gate,
            from_log: spec.from_log,
            margin: spec.margin.unwrap_or(Share(0.05)),
            assumptions: spec.assumptions,
            redact: spec.redact.0,
            commit_fixtures: spec.commit_fixtures,
            zero_data_retention: spec.zero_data_retention,
            reset: spec.reset,
            document,
        };
        scenario.select_and_redact(overrides)?;
        Ok(scenario)
    }

    /// Keeps the arms and tasks that the command line names, and takes customer data out of the tasks' ids.
    fn select_and_redact(&mut self, overrides: &Overrides) -> Result<()> {
        let arm_names = || self.arms.iter().map(|arm| arm.name.as_str());
        if let Some(unknown) = self.gate.arms.iter().find(|name| arm_names().all(|known| known != *name)) {
            return Err(self
                .problem("gate.arms", format!("there is no arm `{unknown}`"))
                .suggest(unknown, arm_names()));
        }
        let path = self.document.path();
        select(&mut self.arms, &overrides.arms, "arm", |arm| &arm.name).map_err(|problem| problem.in_file(path))?;
        let redactor = Redactor::new(&self.redact).map_err(|problem| self.locate(problem, "redact"))?;
        // `--task` takes an id as it is written, or as reports show it.
        let places: Vec<_> =
            overrides.tasks.iter().map(|id| self.tasks.iter().position(|task| task.id == *id)).collect();
        self.released_names = private::redact_names(&mut self.tasks, &mut self.changed, &redactor);
        self.description = self.description.as_ref().map(|text| redactor.redact(text).into_owned());
        let shown = |(id, place): (&String, Option<usize>)| place.map_or(id, |place| &self.tasks[place].id).clone();
        let wanted: Vec<String> = overrides.tasks.iter().zip(places).map(shown).collect();
        let left_out =
            select(&mut self.tasks, &wanted, "task", |task| &task.id).map_err(|problem| problem.in_file(path))?;
        self.weights_left_out = left_out.iter().map(|task| task.weight).collect();
        Ok(())
    }
}

fn check_ranges(spec: &ScenarioSpec, document: &Document) -> Result<()> {
    for (key, limit) in
        [("max_tokens", spec.max_tokens), ("max_passes", spec.max_passes), ("max_requests", spec.max_requests)]
    {
        if limit == Some(0) {
            return Err(document.problem(key, format!("`{key}` must be at least 1")));
        }
    }
    if !(1..=1_000_000).contains(&spec.volume.tasks_per_container) {
        return Err(document.problem("volume.tasks_per_container", "a container serves from 1 to 1,000,000 tasks"));
    }
    if spec.volume.tasks_per_month.is_some_and(|tasks| !(1..=super::MOST_TASKS_A_MONTH).contains(&tasks)) {
        return Err(document.problem("volume.tasks_per_month", "a month has from 1 to a trillion tasks"));
    }
    if spec.reset.as_ref().is_some_and(Vec::is_empty) {
        return Err(document.problem("reset", "the command is empty"));
    }
    Ok(())
}

/// Applies the overrides, and returns those that differ from the file.
fn apply(
    spec: &mut ScenarioSpec,
    spelled: &mut Map<String, Value>,
    overrides: &Overrides,
) -> Result<Map<String, Value>> {
    fn replace<T: serde::de::DeserializeOwned + PartialEq>(slot: &mut T, key: &str, value: &Value) -> Result<bool> {
        let new = T::deserialize(value).map_err(|error| Problem::new(format!("`{key}` cannot be {value}: {error}")))?;
        Ok(std::mem::replace(slot, new) != *slot)
    }
    const OWN: &str = "every arm has a value of its own";
    let mut changed = Map::new();
    for (key, typed) in &overrides.set {
        let parsed = serde_json::from_str(typed).ok().filter(|_| !spec.params.get(key).is_some_and(Value::is_string));
        let value = parsed.unwrap_or_else(|| Value::from(typed.as_str()));
        let every_arm =
            |has_own: fn(&ArmSpec) -> bool| spec.arms.as_ref().is_some_and(|arms| arms.values().all(has_own));
        let differs = match (spec.params.get_mut(key), key.as_str()) {
            (Some(Value::Number(_)), _) if !value.is_number() => {
                return Err(Problem::new(format!("the parameter `{key}` is a number, and `{typed}` is not")));
            }
            (Some(param), _) => replace(param, key, &value)?,
            (None, "cache") if every_arm(|arm| arm.cache.is_some()) => return Err(unused::changes_nothing(key, OWN)),
            (None, "effort") if every_arm(|arm| arm.effort.is_some()) => return Err(unused::changes_nothing(key, OWN)),
            (None, "cache") => replace(&mut spec.cache, key, &value)?,
            (None, "effort") => replace(&mut spec.effort, key, &value)?,
            (None, "max_tokens") => replace(&mut spec.max_tokens, key, &value)?,
            (None, "max_passes") => replace(&mut spec.max_passes, key, &value)?,
            (None, "max_requests") => replace(&mut spec.max_requests, key, &value)?,
            (None, _) => {
                let known = spec.params.keys().map(String::as_str).chain(SETTINGS);
                return Err(Problem::new(format!("the scenario has no parameter `{key}`")).suggest(key, known));
            }
        };
        // `1.10` is the number 1.1, but another prompt.
        let old_spelling = spelled.get_mut(key).filter(|_| value.is_number()).map(std::mem::take);
        if let Some(spelling) = spelled.get_mut(key) {
            *spelling = if value.is_number() { typed.as_str().into() } else { value.clone() };
        }
        if differs || old_spelling.as_ref().is_some_and(|old| old != typed.as_str()) {
            let is_respelled = old_spelling.is_some() && template::as_text(&value) != *typed;
            changed.insert(key.clone(), if is_respelled { typed.as_str().into() } else { value });
        }
    }
    if let Some(model) = &overrides.model {
        let arm_models = spec.arms.iter_mut().flatten().filter_map(|(_, arm)| arm.model.take()).count();
        if std::mem::replace(&mut spec.model, List(vec![model.clone()])) != spec.model || arm_models > 0 {
            changed.insert("model".to_owned(), model.as_str().into());
        }
    }
    changed.sort_keys();
    Ok(changed)
}

/// Keeps the wanted items, and returns the others.
fn select<T>(items: &mut Vec<T>, wanted: &[String], noun: &str, name: impl Fn(&T) -> &String) -> Result<Vec<T>> {
    if let Some(unknown) = wanted.iter().find(|wanted| !items.iter().any(|item| name(item) == *wanted)) {
        let known = items.iter().map(|item| name(item).as_str());
        return Err(Problem::new(format!("the scenario has no {noun} `{unknown}`")).suggest(unknown, known));
    }
    Ok(items.extract_if(.., |item| !wanted.is_empty() && !wanted.contains(name(item))).collect())
}
