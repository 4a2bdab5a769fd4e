//! Places what the API would reject in the scenario file. The rules themselves are in `api`.

use super::arm::{ArmRequest, tool_names};
use crate::api::{self, Rejection, Subject};
use crate::lint::finding::Findings;
use crate::scenario::{Family, Source};

pub(super) fn check(sent: &ArmRequest, found: &mut Findings) {
    let built_in = |name: &str| sent.scenario.built_ins().find(|tool| tool.family.tool_name() == name);
    for Rejection { rule, subject, message, mut fix } in api::rejections(&sent.request, &sent.model.abilities()) {
        let key = match subject {
            Subject::Tool { name, field } => match sent.tools.iter().find(|tool| tool.definition.name == name) {
                Some(tool) if matches!(tool.source, Source::Mcp(_)) => {
                    fix += "; if the server is not yours, leave the tool out with `only`";
                    format!("{}.mcp", tool.options.key)
                }
                Some(tool) => format!("{}.{field}", tool.options.key),
                None => built_in(&name).map_or("tools".to_owned(), |tool| format!("{}.{field}", tool.options.key)),
            },
            Subject::Tools => "tools".to_owned(),
            Subject::CodeTool => match built_in(Family::CodeExecution.tool_name()) {
                Some(declared) if sent.arm.code_execution.is_none() => format!("{}.type", declared.options.key),
                _ => sent.arm_key("code_execution"),
            },
            // It may be on an MCP server that has not been started.
            Subject::MissingTool if tool_names(sent.scenario, sent.tools).is_none() => continue,
            Subject::MissingTool => sent.arm_key("tool_choice"),
            Subject::Setting(field @ ("tool_choice" | "parallel")) => sent.arm_key(field),
            Subject::Setting(field) => sent.setting_key(field),
        };
        found.error(rule, &key, message, fix);
    }
}
