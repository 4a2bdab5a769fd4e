//! What a scenario holds of the user's data: the files that it reads, and its own names.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::checked::ReleasedNames;
use super::paths::folder_of;
use super::spec::ScenarioSpec;
use super::{Source, Task, TextOrFile, ToolEntry};
use crate::privacy::git::Inputs;
use crate::privacy::redact::{Key, Redactor};
use crate::util::yaml::Document;

/// Where the text of its trials comes from.
pub(super) fn inputs(spec: &ScenarioSpec, document: &Document, tools: &[ToolEntry], tasks: &[Task]) -> Inputs {
    let folder = folder_of(document.path());
    let mut inputs = Inputs { sources: vec![document.path().to_owned()], ..Inputs::default() };
    inputs.reaches_user_systems = spec.agent.is_some();
    for entry in tools {
        match entry {
            ToolEntry::Custom(tool) => match &tool.source {
                Source::Text(_) => {}
                Source::Python(file) => inputs.sources.push(file.clone()),
                Source::Table { file, .. } => inputs.data.push(file.clone()),
                _ => inputs.reaches_user_systems = true,
            },
            ToolEntry::Mcp(_) => inputs.reaches_user_systems = true,
            ToolEntry::BuiltIn(tool) => inputs.reaches_user_systems |= tool.family.is_client(),
        }
    }
    for text in spec.system.iter().chain(spec.tasks.iter().flat_map(|task| task.solution.iter())) {
        if let TextOrFile::File { file } = text {
            inputs.sources.push(folder.join(file));
        }
    }
    inputs.data.extend(spec.tasks.iter().filter_map(|task| Some(folder.join(task.file.as_ref()?))));
    inputs.data.extend(tasks.iter().flat_map(|task| task.files.iter().cloned()));
    inputs.data.sort();
    inputs.data.dedup();
    inputs
}

/// Takes redacted values out of task ids and `--set` values, which name folders and stand in every report.
pub(super) fn redact_names(tasks: &mut [Task], changed: &mut Map<String, Value>, redactor: &Redactor) -> ReleasedNames {
    let mut released = ReleasedNames { tasks: HashMap::new(), changed: changed.clone() };
    if !redactor.is_active() {
        return released;
    }
    let public = redactor.with_key(Key::Public);
    for (index, task) in tasks.iter_mut().enumerate() {
        // An id must be the same under every key, so it goes by the task's place.
        if redactor.redact(&task.id) != task.id {
            let id = format!("redacted-{}", index + 1);
            released.tasks.insert(public.redact(&task.id).into_owned(), id.clone());
            task.id = id;
        }
    }
    for (today, then) in changed.values_mut().zip(released.changed.values_mut()) {
        redactor.redact_value(today);
        public.redact_value(then);
    }
    released
}
