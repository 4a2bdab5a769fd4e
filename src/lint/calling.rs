//! Who may call which tool, and what the API allows with that.

use std::time::Duration;

use wildmatch::WildMatch;

use super::{Findings, Sent, Timings, tool_names};
use crate::api::{is_filtering_web_tool, is_web_tool, schema, tool_version};
use crate::cost::tokens::callable_from_code;
use crate::scenario::{Callers, Family, Mode, Source, Tool};
use crate::util::problem::Problem;
use crate::util::words::listed;

/// After about this long, a script that awaits a result gets a `TimeoutError`.
const CONTAINER_WAITS: Duration = Duration::from_secs(240);
const OLD_CODE_TOOL: &str = "code_execution_20250825";
const MOST_STRICT_TOOLS: usize = 20;

pub(super) fn check(sent: &Sent, timings: Option<&Timings>, found: &mut Findings) {
    let from_code = sent.tools.iter().filter(|tool| callers(sent, tool).code());
    if sent.arm.mode.is_hosted() {
        from_code.clone().for_each(|tool| called_from_container(tool, timings, found));
    }
    undocumented_output(from_code, found);
    if !sent.arm.parallel && sent.is_programmatic() {
        let message = "the API does not support `parallel: false` with programmatic calling";
        found.error("parallel-off", &sent.arm_key("parallel"), message, "remove `parallel` from this arm");
    }
    let strict = sent.offered().iter().filter(|tool| tool["strict"] == true).count();
    if strict > MOST_STRICT_TOOLS {
        let message = format!("{strict} tools are strict, and the API allows {MOST_STRICT_TOOLS}");
        found.error("strict", "tools", message, "keep `strict` for the tools that need it most");
    }
    definitions(sent, found);
    code_tool(sent, found);
    tool_choice(sent, found);
    caller_choices(sent, found);
}

/// Each web tool option that needs a later version than the first, and that version.
const WEB_OPTIONS: [(&str, u32); 2] = [("use_cache", 20260309), ("response_inclusion", 20260318)];

fn definitions(sent: &Sent, found: &mut Findings) {
    for tool in sent.tools {
        let (name, definition) = (&tool.definition.name, &tool.definition);
        if sent.arm.mode == Mode::SelfHosted && !callers(sent, tool).direct() {
            continue;
        }
        let examples = definition.input_examples.clone().unwrap_or_default();
        let mut fault = schema::fault(&definition.input_schema, &examples);
        let is_hosted = sent.arm.mode.is_hosted() && callers(sent, tool).code();
        if definition.strict == Some(true) && !is_hosted && fault.is_none() {
            fault = schema::strict_fault(&definition.input_schema, true);
        }
        let Some(fault) = fault else { continue };
        let (field, fix) = match tool.source {
            Source::Mcp(_) => ("mcp", format!("on the server, {}; or leave the tool out with `only`", fault.fix)),
            _ => (fault.field, fault.fix.to_owned()),
        };
        let message = format!("the API rejects `{name}`: its schema {}", fault.what);
        found.error("schema", &format!("{}.{field}", tool.options.key), message, fix);
    }
    for tool in sent.scenario.built_ins().filter(|tool| is_web_tool(&tool.kind)) {
        for (option, version) in WEB_OPTIONS {
            if tool.fields.contains_key(option) && tool_version(&tool.kind) < Some(version) {
                let fix = format!("use version {version} or later, or remove `{option}`");
                let key = format!("{}.{option}", tool.options.key);
                found.error("web-option", &key, format!("{} has no option `{option}`", tool.kind), fix);
            }
        }
    }
}

fn callers(sent: &Sent, tool: &Tool) -> Callers {
    sent.arm.callers_of(&tool.definition.name, &tool.options)
}

/// One warning for the scenario's own tools, and one for those of MCP servers.
fn undocumented_output<'a>(from_code: impl Iterator<Item = &'a Tool>, found: &mut Findings) {
    // Whoever wrote `output_documented: false` already knows.
    let is_news = |tool: &&Tool| tool.options.output_documented.is_none() && !crate::tools::output_documented(tool);
    let (served, own): (Vec<_>, Vec<_>) =
        from_code.filter(is_news).partition(|tool| matches!(tool.source, Source::Mcp(_)));
    let describe =
        "name the format and the keys, as in \"Returns a JSON list of {id, amount}\", or set `output_documented: true`";
    let accept = "if the server is yours, add output schemas; if not, set `output_documented: false` on this entry";
    for (tools, field, fix) in [(own, "description", describe), (served, "mcp", accept)] {
        let Some(first) = tools.first() else { continue };
        let names = listed(tools.iter().map(|tool| format!("`{}`", tool.definition.name)));
        let message = format!("the description does not spell out what the tool returns: {names}");
        let fix = format!("a model spends extra scripts on finding that out; {fix}");
        found.warn("undocumented-output", &format!("{}.{field}", first.options.key), message, fix);
    }
}

fn called_from_container(tool: &Tool, timings: Option<&Timings>, found: &mut Findings) {
    let (name, options) = (&tool.definition.name, &tool.options);
    let key = |field: &str| format!("{}.{field}", options.key);
    let or_direct = |fix: &str| format!("{fix}, or give the tool `caller: direct`");
    if crate::simulator::has_cycle(&tool.definition.input_schema) {
        let message =
            format!("the schema of `{name}` has a circular `$ref`, which the API rejects on a tool that code calls");
        found.error("circular-schema", &key("input_schema"), message, or_direct("unroll it to a fixed depth"));
    }
    if tool.definition.strict == Some(true) {
        let message = format!("`{name}` is strict, which the API does not support with programmatic calling");
        found.error("strict", &key("strict"), message, or_direct("remove `strict`"));
    }
    let measured = timings.and_then(|timings| timings.get(name)).copied();
    let signs = [
        ("source", "took", measured),
        ("latency", "takes", options.latency),
        ("timeout", "may take", Some(options.timeout)),
    ];
    if let Some((field, verb, Some(time))) = signs.into_iter().find(|(.., time)| *time > Some(CONTAINER_WAITS)) {
        let message = format!(
            "`{name}` {verb} {} s, but the container waits about {} s for a result and then fails the script",
            time.as_secs(),
            CONTAINER_WAITS.as_secs()
        );
        found.warn("slow-tool", &key(field), message, or_direct("split it into a quick start and a poll"));
    }
}

fn code_tool(sent: &Sent, found: &mut Findings) {
    let declared = sent.scenario.built_ins().find(|tool| tool.family == Family::CodeExecution);
    let web = sent.scenario.built_ins().find(|tool| is_filtering_web_tool(&tool.kind));
    if let (Some(declared), Some(web)) = (declared, web) {
        let message = format!("{} brings its own runtime, and a second one confuses the model", web.kind);
        let fix = "remove the code execution tool; callcost adds it to the arms that need it";
        found.warn("second-runtime", &declared.options.key, message, fix);
    }
    let names_old = |tool: &serde_json::Value| {
        tool["type"] == OLD_CODE_TOOL
            || tool["allowed_callers"].as_array().is_some_and(|all| all.contains(&OLD_CODE_TOOL.into()))
    };
    if !sent.offered().iter().any(names_old) {
        return;
    }
    let message = match web {
        Some(web) => format!("the API rejects {} beside {OLD_CODE_TOOL}", web.kind),
        None if sent.is_programmatic() && sent.model.old_code_tool != Some(true) => {
            format!("{OLD_CODE_TOOL} is too old for programmatic calling on {}", sent.arm.model)
        }
        None => return,
    };
    let key = match declared.filter(|_| sent.arm.code_execution.is_none()) {
        Some(declared) => format!("{}.type", declared.options.key),
        None => sent.arm_key("code_execution"),
    };
    found.error("old-code-execution", &key, message, "use version 20260120 or later");
}

fn tool_choice(sent: &Sent, found: &mut Findings) {
    let Some(choice) = &sent.arm.tool_choice else { return };
    let key = sent.arm_key("tool_choice");
    let mut reject = |message: String, fix: &str| found.error("tool-choice", &key, message, fix);
    let name = choice["name"].as_str();
    match (choice["type"].as_str(), name) {
        (Some("auto" | "none"), _) => return,
        (Some("any"), _) | (Some("tool"), Some(_)) => {}
        _ => {
            return reject(
                format!("{choice} is not a `tool_choice`"),
                "write auto, any, none or `{ type: tool, name: NAME }`",
            );
        }
    }
    let named = name.map(|name| (name, sent.offered().iter().find(|tool| tool["name"] == name)));
    let is_direct =
        |tool: &serde_json::Value| tool["allowed_callers"].as_array().is_some_and(|all| all.contains(&"direct".into()));
    match named {
        _ if sent.model.forced_tool_choice == Some(false) => {
            reject(
                format!("{} rejects a forced `tool_choice`", sent.arm.model),
                "remove it, and ask for the tool in the prompt",
            );
        }
        _ if sent.request["thinking"]["type"] == "enabled" => {
            reject("the API rejects a forced `tool_choice` with a thinking budget".to_owned(), "remove one of the two");
        }
        Some((name, None)) if tool_names(sent.scenario, sent.tools).is_some() => {
            reject(
                format!("`tool_choice` names `{name}`, which this arm does not offer"),
                "name one of the arm's tools",
            );
        }
        Some((name, Some(tool))) if callable_from_code(tool) && !is_direct(tool) => {
            reject(
                format!("`tool_choice` names `{name}`, which only code may call"),
                "remove it, or give the tool `caller: direct`",
            );
        }
        _ => {
            let message = "a forced `tool_choice` goes with every request, so the model can never give its answer";
            found.warn("endless-tool-choice", &key, message, "remove it, and ask for the tool in the prompt");
        }
    }
}

fn caller_choices(sent: &Sent, found: &mut Findings) {
    let (arm, names) = (sent.arm, tool_names(sent.scenario, sent.tools));
    for pattern in arm.callers.keys() {
        let matcher = WildMatch::new(pattern);
        if let Some(names) = names.as_ref().filter(|names| !names.iter().any(|name| matcher.matches(name))) {
            let problem = Problem::new(format!("`{pattern}` matches no tool")).help("remove it");
            let key = sent.arm_key(&format!("callers.{pattern}"));
            found.add(super::Severity::Warning, "unknown-tool", &key, problem.suggest(pattern, names.iter().copied()));
        }
    }
    if let Some(tool) = sent.tools.iter().find(|tool| callers(sent, tool) == Callers::Both) {
        let message = format!(
            "in arm `{}` the model may call `{}` both directly and from code, so its trials can differ in mode",
            arm.name, tool.definition.name
        );
        let fix = "give each tool one caller, as in `callers: { \"get_*\": code, \"*\": direct }`";
        found.warn("mixed-callers", &sent.arm_key("mode"), message, fix);
    }
    let all_direct = !sent.tools.is_empty() && sent.tools.iter().all(|tool| !callers(sent, tool).code());
    if arm.mode != Mode::Direct && all_direct && names.is_some() && !sent.is_programmatic() {
        let message = format!("no tool of arm `{}` can be called from code, so it does not test its mode", arm.name);
        let key = match arm.callers.is_empty() {
            true => format!("{}.caller", sent.tools[0].options.key),
            false => sent.arm_key("callers"),
        };
        found.warn("nothing-from-code", &key, message, "give at least one tool `caller: code`");
    }
}
