//! Makes a recorded call again, to see what it gives today.

use serde_json::Value;

use super::trial::TrialTools;
use crate::api::Settings;
use crate::record::{Answer, Handling, ToolCall};
use crate::scenario::SCRIPT_TOOL;

impl TrialTools {
    /// `None` for a call that cannot be repeated. A write is held against its schema, and is never run.
    pub async fn repeat(&self, call: &ToolCall) -> Option<Answer> {
        let toolbox = &self.toolbox;
        // A script, a shell or an editor could do anything.
        let is_built_in =
            call.name == SCRIPT_TOOL || toolbox.scenario.built_ins().any(|tool| tool.family.tool_name() == call.name);
        let is_out_of_reach = toolbox.access.is_replay() && !toolbox.reruns(&call.name);
        let may_write = !toolbox.access.allowed_writes().is_empty();
        if is_built_in || is_out_of_reach || may_write || call.answer.handling == Handling::Refused {
            return None;
        }
        // A stand-in has a real value behind it only once some result has shown that value.
        let mut arguments = serde_json::from_str(call.input.get()).ok()?;
        toolbox.redactor.restore(&mut arguments);
        if toolbox.redactor.has_unknown(&arguments) {
            return None;
        }
        let answer = self.call(&call.name, &call.input, false).await;
        let really_wrote = answer.handling == Handling::Stubbed && call.answer.handling == Handling::Ran;
        Some(if really_wrote { call.answer.clone() } else { answer })
    }
}

/// The rejection that a program's recorded call would get from the tools that it offers `today`, if any.
pub fn misfit(call: &ToolCall, recorded: &Settings, today: &Settings) -> Option<Answer> {
    let schema = |settings: &'_ Settings| {
        settings.tools.iter().find(|tool| tool.name == call.name).map(|tool| tool.field("input_schema").clone())
    };
    let (name, then) = (&call.name, schema(recorded)?);
    let fits = |schema: &Value| {
        let input = serde_json::from_str(call.input.get()).unwrap_or_default();
        crate::api::validator(schema).is_none_or(|validator| validator.is_valid(&input))
    };
    let message = match schema(today) {
        None => format!("there is no tool `{name}`"),
        Some(now) if now != then && !fits(&now) && fits(&then) => {
            format!("the arguments do not fit the schema of `{name}`")
        }
        Some(_) => return None,
    };
    Some(Answer::error(message).handled(Handling::Rejected))
}
