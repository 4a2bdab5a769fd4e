//! Writes the scenario of conversations that share a model and tools.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::cleaner::Cleaner;
use super::new_files::{DEFAULT_MODEL, NewFiles};
use super::options::Options;
use super::script::Functions;
use super::starter::has_many;
use super::text::{Yaml, quoted};
use crate::cost::catalog::Model;
use crate::traffic::conversations::{Conversation, Preamble};

const ASSUMPTION: &str = "Each solution repeats the recorded calls, batch by batch, and prints as many characters of \
    their results as the recorded answer had. That assumes that a script could work the answer out, and that no call \
    needs the model to read an earlier result first. Where the model has to read more, print more. Writing the calls as \
    a loop makes the script shorter. The tasks have no `expect`, so they are ungraded.";

pub struct Drawn {
    pub conversation: Conversation,
    /// How many conversations it stands for.
    pub weight: f64,
    /// How many of its calls were dropped.
    pub pruned: usize,
}

pub struct Workload<'a> {
    pub name: &'a str,
    /// At least one.
    pub tasks: &'a [Drawn],
    pub cleaner: &'a Cleaner,
    pub options: &'a Options<'a>,
}

impl Workload<'_> {
    fn conversations(&self) -> impl Iterator<Item = &Conversation> {
        self.tasks.iter().map(|task| &task.conversation)
    }

    pub fn add_to(&self, new: &mut NewFiles) {
        let name = self.name;
        let (mut yaml, mut changes) = (Yaml::default(), Vec::new());
        let preamble = self.usual_preamble(&mut changes);
        yaml.line(format!("name: {}", quoted(name)));
        self.settings(preamble, &mut yaml, &mut changes);
        if let Some(system) = &preamble.system {
            yaml.line(format!("system: {{ file: {name}/system.md }}"));
            new.files.push((format!("{name}/system.md"), self.cleaner.text(system)));
        }
        yaml.redact(self.options.redact);

        let definitions = self.definitions(&mut changes);
        yaml.line(format!("\ntools:\n  - definitions: {name}/tools.json"));
        yaml.comment(4, "A call gets the result that was recorded for the same arguments. Nothing is run.");
        yaml.line(format!("    source: {{ recorded: {name}/results.jsonl }}\n"));
        new.files.push((format!("{name}/tools.json"), format!("{:#}\n", json!(definitions))));
        new.files.push((format!("{name}/results.jsonl"), self.tasks(&definitions, &mut yaml)));

        let pruned: usize = self.tasks.iter().map(|task| task.pruned).sum();
        if pruned > 0 {
            changes.push(format!(
                "Changed: calls left out because they search for tools or break their schema: {pruned}."
            ));
        }
        let searched = preamble.tools.iter().any(|tool| tool["defer_loading"] == true);
        yaml.arms(searched || has_many(&definitions));

        let mut head = Yaml::default();
        head.comment(0, "Made from recorded traffic.");
        changes.iter().for_each(|change| head.comment(0, &self.cleaner.text(change)));
        new.add_scenario(name, &(head.0 + &yaml.0));
        new.notes.extend(changes.iter().map(|change| format!("{name}: {}", self.cleaner.text(change))));
        new.private.extend([format!("{name}.yaml"), format!("{name}/")]);
    }

    /// The preamble with the commonest system prompt.
    fn usual_preamble(&self, changes: &mut Vec<String>) -> &Preamble {
        let mut prompts = IndexMap::<&Option<String>, (&Preamble, f64)>::new();
        for Drawn { conversation, weight, .. } in self.tasks {
            let preamble = &conversation.preambles[0];
            prompts.entry(&preamble.system).or_insert((preamble, 0.0)).1 += weight;
        }
        if prompts.len() > 1 {
            changes.push(format!("Changed: the commonest of {} system prompts serves every task.", prompts.len()));
        }
        prompts.values().rev().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a conversation").0
    }

    fn settings(&self, preamble: &Preamble, yaml: &mut Yaml, changes: &mut Vec<String>) {
        let (id, model) = self.model(changes);
        yaml.line(format!("model: {}", quoted(id)));
        let accepts =
            |known: &Option<Vec<String>>, value: Option<&str>| known.iter().flatten().any(|k| Some(&**k) == value);
        let thinking = preamble.thinking.as_ref().map(|thinking| {
            let fits = thinking["budget_tokens"].as_u64().is_none_or(|budget| budget < 16_000);
            ("thinking", thinking.to_string(), fits && accepts(&model.thinking, thinking["type"].as_str()))
        });
        let effort =
            preamble.effort.as_ref().map(|effort| ("effort", quoted(effort), accepts(&model.efforts, Some(effort))));
        for (key, value, is_accepted) in thinking.into_iter().chain(effort) {
            match is_accepted {
                true => yaml.line(format!("{key}: {value}")),
                false => {
                    changes.push(format!("Changed: the recorded `{key}` does not suit this scenario, and is left out."))
                }
            }
        }
        if preamble.tool_choice.as_ref().is_some_and(|choice| *choice != json!({ "type": "auto" })) {
            changes.push("Changed: the recorded `tool_choice` is left out, so the model chooses its calls.".to_owned());
        }
        if !self.conversations().any(|conversation| conversation.caches) {
            yaml.comment(0, "The recording used no prompt caching. Try `warm` too: it can change the winner.");
            yaml.line("cache: none");
        }
        // Room for a model that makes every call by itself, and then some.
        let passes = |conversation: &Conversation| 2 * conversation.calls().count() + 6 * conversation.turns.len();
        let most = self.conversations().map(passes).max().unwrap_or(0);
        for (key, _) in [("max_passes", 50), ("max_requests", 1000)].into_iter().filter(|(_, default)| most > *default)
        {
            yaml.line(format!("{key}: {most}"));
        }
    }

    /// The recorded model, or its successor if it cannot run both modes.
    fn model(&self, changes: &mut Vec<String>) -> (&str, &Model) {
        let (book, recorded) = (self.options.book, &self.tasks[0].conversation.model);
        let flaw = |model: &Model| match model {
            Model { retired: Some(true), .. } => Some("is retired"),
            Model { retires: Some(date), .. } if *date <= self.options.today => Some("is retired"),
            Model { programmatic: Some(true), .. } => None,
            _ => Some("cannot call tools from code"),
        };
        let reason = match book.model(recorded).map(|model| (model, flaw(model))) {
            Some((model, None)) => return (recorded, model),
            Some((_, Some(reason))) => reason,
            None => "is not in the price book",
        };
        // A model whose cache rules are not published yet would make a weaker estimate.
        let is_successor = |(id, model): &(&String, &Model)| {
            let is_kin = id.split('-').nth(1).is_some_and(|family| recorded.contains(family));
            is_kin && flaw(model).is_none() && model.min_cache_prefix.is_some()
        };
        let default = || book.models.get_key_value(DEFAULT_MODEL).expect("it is built in");
        let (id, model) = book.models.iter().find(is_successor).unwrap_or_else(default);
        changes.push(format!("Changed: the recorded model, {recorded}, {reason}, so {id} takes its place."));
        (id, model)
    }

    fn definitions(&self, changes: &mut Vec<String>) -> Vec<Value> {
        let (custom, built_in): (Vec<_>, Vec<_>) =
            self.tasks[0].conversation.tools().into_iter().partition(|tool| is_custom(tool));
        // The arms add these two themselves.
        let is_arms = |kind: &&str| kind.starts_with("code_execution") || kind.starts_with("tool_search");
        let unused: Vec<&str> =
            built_in.iter().filter_map(|tool| tool["type"].as_str()).filter(|kind| !is_arms(kind)).collect();
        if !unused.is_empty() {
            changes
                .push(format!("Changed: built-in tools that were never called are left out: {}.", unused.join(", ")));
        }
        if custom.iter().any(|tool| tool["strict"] == true) {
            changes
                .push("Changed: `strict` is left out, since the API does not allow it on calls from code.".to_owned());
        }
        let definition = |tool: &Value| {
            let kept = ["name", "description", "input_schema", "input_examples"].map(|key| (key, tool[key].clone()));
            let mut definition: Value = kept.into_iter().filter(|(_, value)| !value.is_null()).collect();
            self.cleaner.json(&mut definition);
            definition["name"] = tool["name"].clone();
            definition
        };
        custom.into_iter().map(definition).collect()
    }

    /// Adds the tasks, equal conversations as one, and gives the lines of their `recorded` file.
    fn tasks(&self, definitions: &[Value], yaml: &mut Yaml) -> String {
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
                yaml.line(format!("    weight: {}", (weight * 100.0).round() / 100.0));
            }
            yaml.texts("prompt", prompts);
            yaml.texts("solution", solutions);
            for call in conversation.calls() {
                let mut line = json!({ "task": id, "tool": call.tool, "input": call.input, "result": call.result });
                if call.is_error {
                    line["is_error"] = true.into();
                }
                lines += &format!("{line}\n");
            }
        }
        lines
    }
}

/// Whether a tool is the application's own, rather than one of Anthropic's.
pub(super) fn is_custom(tool: &Value) -> bool {
    tool["input_schema"].is_object() && tool["name"].is_string()
}
