//! Why an API would refuse a request, and what that depends on.

use super::provider::Provider;
use crate::api::messages::{OfferedTool, Settings};

/// What a model accepts, from the price book. `None` is unknown, and no rule fires on a guess.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    pub provider: Provider,
    pub programmatic: Option<bool>,
    pub old_code_tool: Option<bool>,
    pub forced_tool_choice: Option<bool>,
    pub strict_nullable: Option<bool>,
    pub cache_options: Option<bool>,
    pub max_output: Option<u64>,
    pub thinking: Option<Vec<String>>,
    pub efforts: Option<Vec<String>>,
    pub efforts_that_think: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Rejection {
    /// Its name in docs/lint.md.
    pub rule: &'static str,
    pub subject: Subject,
    pub message: String,
    pub fix: String,
}

/// The part of a request that is at fault.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Tool {
        name: String,
        field: &'static str,
    },
    Tools,
    CodeTool,
    /// A tool that `tool_choice` names and the request lacks.
    MissingTool,
    /// A setting, by its name in a scenario.
    Setting(&'static str),
}

impl Subject {
    pub(super) fn tool(tool: &OfferedTool, field: &'static str) -> Self {
        Self::Tool { name: tool.name.clone(), field }
    }
}

impl Rejection {
    pub(super) fn new(rule: &'static str, subject: Subject, message: impl Into<String>, fix: &str) -> Self {
        Self { rule, subject, message: message.into(), fix: fix.to_owned() }
    }

    /// A setting whose value is not one that the model accepts.
    pub(super) fn not_among(setting: &'static str, message: String, accepted: &[String]) -> Self {
        let choices =
            if accepted.is_empty() { String::new() } else { format!(", or choose from: {}", accepted.join(", ")) };
        Self::new(setting, Subject::Setting(setting), message, &format!("remove `{setting}`{choices}"))
    }
}

/// A `tool_choice` that is malformed, or that names a tool which the model cannot call.
pub(super) fn chosen_tool(settings: &Settings) -> Option<Rejection> {
    let choice = settings.tool_choice.as_ref()?;
    let named = settings.tools.iter().find(|tool| Some(&tool.name) == choice.name.as_ref());
    let (message, fix) = match (choice.kind.as_str(), &choice.name, named) {
        ("tool", Some(name), None) => {
            let message = format!("`tool_choice` names `{name}`, which is not in the arm's tools");
            return Some(Rejection::new("tool-choice", Subject::MissingTool, message, "name one of them"));
        }
        ("tool", Some(name), Some(tool)) if !tool.is_callable_directly() => (
            format!("`tool_choice` names `{name}`, whose allowed callers do not include direct"),
            "remove it, or give the tool `caller: direct`",
        ),
        ("auto" | "none" | "any", ..) | ("tool", Some(_), _) => return None,
        (kind, ..) => {
            (format!("`{kind}` is not a `tool_choice`"), "write auto, any, none or `{ type: tool, name: NAME }`")
        }
    };
    Some(Rejection::new("tool-choice", Subject::Setting("tool_choice"), message, fix))
}

/// The limits that any provider's models have: on effort and on output.
pub(super) fn past_model_limits(settings: &Settings, model: &Abilities) -> Vec<Rejection> {
    let (id, mut found) = (&settings.model, Vec::new());
    if let (Some(effort), Some(accepted)) = (settings.effort(), &model.efforts)
        && accepted.iter().all(|accepted| accepted != effort)
    {
        found.push(Rejection::not_among("effort", format!("{id} rejects `effort: {effort}`"), accepted));
    }
    if let (Some(asked), Some(most)) = (settings.max_tokens, model.max_output)
        && asked > most
    {
        let message = format!("{id} writes at most {most} tokens a pass, and `max_tokens` is {asked}");
        let fix = format!("set `max_tokens` to {most} or less");
        found.push(Rejection::new("max-tokens", Subject::Setting("max_tokens"), message, &fix));
    }
    found
}
