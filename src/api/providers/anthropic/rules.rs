//! The settings that the Messages API rejects with a 400.

use std::collections::HashSet;

use super::protocol::bedrock_route;
use crate::api::messages::limits::{LEAST_THINKING_BUDGET, LONGEST_TOOL_NAME, MOST_STRICT_TOOLS, is_tool_name};
use crate::api::messages::{OLD_CODE_TOOL, OfferedTool, Settings, is_filtering_web_tool, is_web_tool, tool_version};
use crate::api::providers::rejection::{Abilities, Rejection, Subject, chosen_tool};
use crate::api::providers::schema::{self, has_cycle};

/// Each web tool option that needs a later version than the first, and that version.
const WEB_OPTIONS: [(&str, u32); 2] = [("use_cache", 20260309), ("response_inclusion", 20260318)];

pub fn rejections(settings: &Settings, model: &Abilities) -> Vec<Rejection> {
    let mut names = HashSet::new();
    let mut found = Vec::new();
    for tool in &settings.tools {
        if !tool.name.is_empty() && !names.insert(&tool.name) {
            let message = format!("tool names must be unique, and two are `{}`", tool.name);
            found.push(Rejection::new("tool-name", Subject::tool(tool, "name"), message, "rename one"));
        }
        found.extend(of_tool(tool, settings, model));
    }
    let rules = [platform, tool_set, old_code_tool, parallel, tool_choice, thinking];
    found.extend(rules.iter().filter_map(|rule| rule(settings, model)));
    found
}

fn of_tool(tool: &OfferedTool, settings: &Settings, model: &Abilities) -> Option<Rejection> {
    let (name, kind, schema) = (&tool.name, tool.kind(), tool.field("input_schema"));
    let reject = |rule, field, message, fix: &str| Some(Rejection::new(rule, Subject::tool(tool, field), message, fix));
    let (from_code, is_strict) = (tool.is_callable_from_code(), tool.field("strict") == true);
    if from_code && has_cycle(schema) {
        let message = format!("Circular $ref detected in the schema of `{name}`, which code can call");
        let fix = "unroll it to a fixed depth, or give the tool `caller: direct`";
        return reject("circular-schema", "input_schema", message, fix);
    }
    if from_code && is_strict {
        let message = format!("strict is not supported on `{name}`, since code can call it");
        return reject("strict", "strict", message, "remove `strict`, or give the tool `caller: direct`");
    }
    if from_code && kind.contains("toolset") {
        return reject("toolset", "caller", format!("{kind} can only be called directly"), "set `caller: direct`");
    }
    if tool.is_deferred() && tool.cache_control.is_some() {
        let message = format!("`{name}` has both defer_loading and cache_control");
        return reject("deferred-tools", "defer_loading", message, "remove one of the two");
    }
    if is_filtering_web_tool(kind) && tool.allowed_callers.is_none() && model.programmatic == Some(false) {
        let message = format!("{} does not support programmatic tool calling, which {kind} uses", settings.model);
        return reject("no-programmatic-calling", "type", message, "set its allowed_callers to [\"direct\"]");
    }
    for (option, version) in WEB_OPTIONS {
        if is_web_tool(kind) && !tool.field(option).is_null() && tool_version(kind) < Some(version) {
            let fix = format!("use version {version} or later, or remove `{option}`");
            return reject("web-option", option, format!("{kind} has no option `{option}`"), &fix);
        }
    }
    if kind != "custom" {
        return None;
    }
    if !is_tool_name(name) {
        let fix = format!("use 1 to {LONGEST_TOOL_NAME} letters, digits, _ or -");
        return reject("tool-name", "name", format!("`{name}` is not a tool name"), &fix);
    }
    let mut fault = schema::fault(schema)
        .or_else(|| schema::argument_name_fault(schema))
        .or_else(|| schema::example_fault(schema, tool.field("input_examples")));
    if is_strict && fault.is_none() {
        fault = schema::strict_fault(schema, model.strict_nullable != Some(false));
    }
    let fault = fault?;
    reject("schema", fault.field, format!("the API rejects `{name}`: its schema {}", fault.what), fault.fix)
}

fn tool_set(settings: &Settings, _: &Abilities) -> Option<Rejection> {
    let strict = settings.tools.iter().filter(|tool| tool.field("strict") == true).count();
    if strict > MOST_STRICT_TOOLS {
        let message = format!("{strict} tools are strict, and the API allows {MOST_STRICT_TOOLS}");
        Some(Rejection::new("strict", Subject::Tools, message, "keep `strict` for the tools that need it most"))
    } else if !settings.tools.is_empty() && settings.tools.iter().all(OfferedTool::is_deferred) {
        let message = "at least one tool must have defer_loading=false";
        Some(Rejection::new("deferred-tools", Subject::Tools, message, "add a tool search tool"))
    } else {
        None
    }
}

fn old_code_tool(settings: &Settings, model: &Abilities) -> Option<Rejection> {
    let is_old_caller = |tool: &OfferedTool| tool.allowed_callers.iter().flatten().any(|by| by == OLD_CODE_TOOL);
    let calls_from_old = settings.tools.iter().any(is_old_caller);
    let web = settings.tools.iter().map(OfferedTool::kind).find(|kind| is_filtering_web_tool(kind));
    let message = match web {
        Some(web) if calls_from_old || settings.code_tool() == Some(OLD_CODE_TOOL) => {
            format!("{web} needs code_execution_20260120 or later")
        }
        None if calls_from_old && model.old_code_tool != Some(true) => {
            format!("{OLD_CODE_TOOL} is too old for programmatic calling on {}", settings.model)
        }
        _ => return None,
    };
    Some(Rejection::new("old-code-execution", Subject::CodeTool, message, "use version 20260120 or later"))
}

fn parallel(settings: &Settings, _: &Abilities) -> Option<Rejection> {
    if settings.allows_parallel_calls() || !settings.tools.iter().any(OfferedTool::is_callable_from_code) {
        return None;
    }
    let message = "`parallel: false` (disable_parallel_tool_use) is not supported with programmatic calling";
    Some(Rejection::new("parallel-off", Subject::Setting("parallel"), message, "remove `parallel` from this arm"))
}

fn tool_choice(settings: &Settings, model: &Abilities) -> Option<Rejection> {
    let (message, fix) = if settings.forces_a_call() && model.forced_tool_choice == Some(false) {
        (format!("{} rejects a forced `tool_choice`", settings.model), "remove it, and ask for the tool in the prompt")
    } else if settings.forces_a_call() && settings.thinking_budget() > 0 {
        ("the API rejects a forced `tool_choice` with a thinking budget".to_owned(), "remove one of the two")
    } else {
        return chosen_tool(settings);
    };
    Some(Rejection::new("tool-choice", Subject::Setting("tool_choice"), message, fix))
}

/// Bedrock's and Vertex's own model ids tell where a request goes, before any live run does.
fn platform(settings: &Settings, _: &Abilities) -> Option<Rejection> {
    let id = &settings.model;
    let platform = match bedrock_route(id) {
        _ if settings.code_tool().is_none() => return None,
        Some(_) => "Bedrock",
        None if id.contains('@') => "Vertex",
        None => return None,
    };
    let message = format!("{id} is served by {platform}, which has no hosted code execution");
    let fix = "use `mode: self-hosted`, which runs scripts on this machine, in place of a hosted mode";
    Some(Rejection::new("no-programmatic-calling", Subject::Setting("model"), message, fix))
}

fn thinking(settings: &Settings, model: &Abilities) -> Option<Rejection> {
    let (id, kind) = (&settings.model, settings.thinking.as_ref()?.kind.as_str());
    let budgets = LEAST_THINKING_BUDGET..settings.max_tokens.unwrap_or(u64::MAX);
    let must_think = settings.effort().filter(|effort| model.efforts_that_think.iter().any(|known| known == effort));
    let reject = |message: String, fix| Some(Rejection::new("thinking", Subject::Setting("thinking"), message, fix));
    match (kind, &model.thinking, must_think) {
        ("", ..) => reject("`thinking` has no type".to_owned(), "write, say, `thinking: adaptive`"),
        (_, Some(accepted), _) if accepted.iter().all(|accepted| accepted != kind) => {
            Some(Rejection::not_among("thinking", format!("{id} rejects thinking of type `{kind}`"), accepted))
        }
        ("enabled", ..) if !budgets.contains(&settings.thinking_budget()) => reject(
            format!("a thinking budget must be at least {} and below `max_tokens` ({})", budgets.start, budgets.end),
            "give such a budget, as in `thinking: 4000`, or raise `max_tokens`",
        ),
        ("disabled" | "between_tools", _, Some(effort)) => reject(
            format!("{id} does not take thinking of type `{kind}` at `effort: {effort}`"),
            "lower `effort` to high, or remove `thinking`",
        ),
        _ => None,
    }
}
