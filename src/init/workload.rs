//! Writes the scenario of conversations that share a model and tools.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::baseline::{Baseline, Drawn, Recorded, is_custom};
use super::cleaner::Cleaner;
use super::new_files::NewFiles;
use super::options::Options;
use super::script::Functions;
use super::starter::has_many;
use super::text::{Yaml, quoted};
use crate::api::{OfferedTool, Settings};
use crate::results::Tally;
use crate::traffic::conversations::{Conversation, text_of};
use crate::util::words::counted;

const ASSUMPTION: &str = "Each solution lists the recorded calls, batch by batch, and each `answer` is the recorded one. \
    The simulator assumes that a script could make the calls and print a small part of their results. Where the model has \
    to read more, have the solution print what it must read. The tasks have no `expect`, so they are ungraded.";

pub struct Workload<'a> {
    pub name: &'a str,
    /// At least one.
    pub tasks: &'a [Drawn],
    pub recorded: &'a Recorded,
    /// The whole log's.
    pub tally: &'a Tally,
    pub cleaner: &'a Cleaner,
    pub options: &'a Options<'a>,
}

impl Workload<'_> {
    /// Gives the number of its tasks, in which equal conversations count as one.
    pub fn add_to(&self, new: &mut NewFiles) -> usize {
        let name = self.name;
        let (mut yaml, mut changes) = (Yaml::default(), Vec::new());
        let settings = self.usual_settings(&mut changes);
        let mut baseline = Baseline::new(self.options.book, self.options.today, self.recorded, &settings, self.tasks);
        yaml.line(format!("name: {}", quoted(name)));
        baseline.opening(&mut yaml);
        self.limits(&mut yaml);
        let system = system_text(&settings);
        if !system.trim().is_empty() {
            yaml.line(format!("system: {{ file: {name}/system.md }}"));
            new.files.push((format!("{name}/system.md"), self.cleaner.text(&system)));
        }
        yaml.redact(self.options.redact);

        let definitions = self.definitions(&settings, &mut changes);
        yaml.line(format!("\ntools:\n  - definitions: {name}/tools.json"));
        yaml.comment(4, "A call gets the result that was recorded for the same arguments. Nothing is run.");
        yaml.line(format!("    source: {{ recorded: {name}/results.jsonl }}\n"));
        new.files.push((format!("{name}/tools.json"), format!("{:#}\n", json!(definitions))));
        let (tasks, results) = self.tasks(&definitions, &mut yaml);
        new.files.push((format!("{name}/results.jsonl"), results));

        let pruned: usize = self.tasks.iter().map(|task| task.pruned).sum();
        if pruned > 0 {
            let calls = counted(pruned as f64, "call");
            changes.push(format!("the tasks leave out {calls} that searched for tools or broke a tool's schema."));
        }
        let with_search = settings.tools.iter().any(OfferedTool::is_deferred) || has_many(&definitions);
        baseline.closing(&mut yaml, self.tally, with_search);

        let mut head = Yaml::default();
        head.comment(0, "Made from recorded traffic.");
        for change in baseline.changes.iter().chain(&changes).map(|change| self.cleaner.text(change)) {
            head.comment(0, &format!("Changed: {change}"));
            new.notes.push(format!("In {name}.yaml, {change}"));
        }
        new.add_scenario(name, &(head.0 + &yaml.0));
        new.private.extend([format!("{name}.yaml"), format!("{name}/")]);
        tasks
    }

    /// The settings that have the commonest system prompt.
    fn usual_settings(&self, changes: &mut Vec<String>) -> Settings {
        let mut prompts = IndexMap::<String, (&Conversation, f64)>::new();
        for Drawn { conversation, weight, .. } in self.tasks {
            prompts.entry(system_text(&conversation.settings[0])).or_insert((conversation, 0.0)).1 += weight;
        }
        if prompts.len() > 1 {
            changes.push(format!("the commonest of {} system prompts serves every task.", prompts.len()));
        }
        let (usual, _) = prompts.values().rev().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a conversation");
        let mut settings = usual.request_settings();
        if let Some(format) = settings.output_config.as_mut().and_then(|output| output.other.get_mut("format")) {
            self.cleaner.json(format);
        }
        settings
    }

    /// Leaves room for a model that makes every call by itself, and then some.
    fn limits(&self, yaml: &mut Yaml) {
        let passes = |task: &Drawn| 2 * task.conversation.calls().count() + 6 * task.conversation.turns.len();
        let most = self.tasks.iter().map(passes).max().unwrap_or(0);
        for (key, default) in [("max_passes", 50), ("max_requests", 1000)] {
            if most > default {
                yaml.line(format!("{key}: {most}"));
            }
        }
    }

    fn definitions(&self, settings: &Settings, changes: &mut Vec<String>) -> Vec<Value> {
        let (custom, built_in): (Vec<_>, Vec<_>) = settings.tools.iter().partition(|tool| is_custom(tool));
        // The arms add these two themselves.
        let is_arms = |kind: &&str| kind.starts_with("code_execution") || kind.starts_with("tool_search");
        let unused: Vec<&str> = built_in.iter().map(|tool| tool.kind()).filter(|kind| !is_arms(kind)).collect();
        if !unused.is_empty() {
            changes.push(format!("built-in tools that were never called are left out: {}.", unused.join(", ")));
        }
        if custom.iter().any(|tool| tool.field("strict") == true) {
            changes.push("`strict` is left out, since the API does not allow it on calls from code.".to_owned());
        }
        let definition = |tool: &OfferedTool| {
            let kept = ["description", "input_schema", "input_examples"].map(|key| (key, tool.field(key).clone()));
            let kept =
                [("name", Value::Null)].into_iter().chain(kept.into_iter().filter(|(_, value)| !value.is_null()));
            let mut definition: Value = kept.collect();
            self.cleaner.json(&mut definition);
            definition["name"] = tool.name.clone().into();
            definition
        };
        custom.into_iter().map(definition).collect()
    }

    /// Adds the tasks, equal conversations as one, and gives their number and the lines of their `recorded` file.
    fn tasks(&self, definitions: &[Value], yaml: &mut Yaml) -> (usize, String) {
        let names: Vec<&str> = definitions.iter().filter_map(|tool| tool["name"].as_str()).collect();
        let functions = Functions::of(&names);
        let mut tasks = IndexMap::<_, (&Conversation, f64)>::new();
        for Drawn { conversation, weight, .. } in self.tasks {
            let turns = conversation.turns.iter().map(|turn| (turn.prompt.clone(), functions.solution(turn)));
            let turns: (Vec<String>, Vec<String>) = turns.unzip();
            let results: Vec<&String> = conversation.calls().map(|call| &call.result).collect();
            tasks.entry((turns, results)).or_insert((conversation, 0.0)).1 += weight;
        }
        let is_weighted = tasks.values().any(|(_, weight)| *weight != 1.0);
        let mut lines = String::new();
        yaml.comment(0, ASSUMPTION);
        yaml.line("tasks:");
        for (index, (((prompts, solutions), _), (conversation, weight))) in tasks.iter().enumerate() {
            let id = format!("task-{}", index + 1);
            yaml.line(format!("  - id: {id}"));
            if is_weighted {
                yaml.line(format!("    weight: {}", (weight * 100.0).round().max(1.0) / 100.0));
            }
            yaml.texts("prompt", prompts);
            yaml.texts("solution", solutions);
            yaml.texts("answer", &conversation.turns.iter().map(|turn| turn.answer.clone()).collect::<Vec<_>>());
            for call in conversation.calls() {
                let mut line = json!({ "task": id, "tool": call.tool, "input": call.input, "result": call.result });
                if call.is_error {
                    line["is_error"] = true.into();
                }
                lines += &format!("{line}\n");
            }
        }
        (tasks.len(), lines)
    }
}

fn system_text(settings: &Settings) -> String {
    settings.system.as_ref().map(text_of).unwrap_or_default()
}
