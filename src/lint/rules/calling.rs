//! Who may call which tool.

use wildmatch::WildMatch;

use super::arm::{ArmRequest, tool_names};
use super::solutions::Timings;
use crate::api::is_filtering_web_tool;
use crate::api::limits::SCRIPT_WAITS;
use crate::lint::finding::{Findings, Severity};
use crate::scenario::{Callers, Family, Mode, Source, Tool};
use crate::util::problem::Problem;
use crate::util::words::listed;

pub(super) fn check(sent: &ArmRequest, timings: Option<&Timings>, found: &mut Findings) {
    let from_code = sent.tools.iter().filter(|tool| callers(sent, tool).code());
    if sent.arm.mode.is_hosted() && sent.model.has_containers() {
        for tool in from_code.clone() {
            slow_tool(tool, timings, found);
        }
    }
    undocumented_output(from_code, found);
    second_runtime(sent, found);
    // An agent's program chooses anew for each request.
    let is_set_by_arm = sent.arm.tool_choice.is_some() || sent.arm.request.contains_key("tool_choice");
    if is_set_by_arm && sent.request.forces_a_call() && !found.has("tool-choice") {
        let message = "a forced `tool_choice` goes with every request, so the model can never give its answer";
        let fix = "remove it, and ask for the tool in the prompt";
        found.warn("endless-tool-choice", &sent.arm_key("tool_choice"), message, fix);
    }
    caller_choices(sent, found);
}

fn callers(sent: &ArmRequest, tool: &Tool) -> Callers {
    sent.arm.callers_of(&tool.definition.name, &tool.options)
}

/// One warning for the scenario's own tools, and one for those of MCP servers.
fn undocumented_output<'a>(from_code: impl Iterator<Item = &'a Tool>, found: &mut Findings) {
    // Whoever wrote `output_documented: false` already knows.
    let is_news = |tool: &&Tool| tool.options.output_documented.is_none() && !crate::tools::output_documented(tool);
    let (served, own): (Vec<_>, Vec<_>) =
        from_code.filter(is_news).partition(|tool| matches!(tool.source, Source::Mcp(_)));
    let (in_program, own): (Vec<_>, Vec<_>) = own.into_iter().partition(|tool| tool.source == Source::Agent);
    let in_code = "in the program, name the format and the keys, as in \"Returns a JSON list of {id, amount}\"";
    let describe =
        "name the format and the keys, as in \"Returns a JSON list of {id, amount}\", or set `output_documented: true`";
    let accept = "if the server is yours, add output schemas; if not, set `output_documented: false` on this entry";
    for (tools, field, fix) in [(own, "description", describe), (served, "mcp", accept), (in_program, "read", in_code)]
    {
        let Some(first) = tools.first() else { continue };
        let names = listed(tools.iter().map(|tool| format!("`{}`", tool.definition.name)));
        let message = format!("the description does not spell out what the tool returns: {names}");
        let fix = format!("a model spends extra scripts on finding that out; {fix}");
        found.warn("undocumented-output", &format!("{}.{field}", first.options.key), message, fix);
    }
}

fn slow_tool(tool: &Tool, timings: Option<&Timings>, found: &mut Findings) {
    let (name, options) = (&tool.definition.name, &tool.options);
    let measured = timings.and_then(|timings| timings.get(name)).copied();
    let signs = [
        ("source", "took", measured),
        ("latency", "takes", options.latency),
        ("timeout", "may take", Some(options.timeout)),
    ];
    if let Some((field, verb, Some(time))) = signs.into_iter().find(|(.., time)| *time > Some(SCRIPT_WAITS)) {
        let message = format!(
            "`{name}` {verb} {} s, but the container waits about {} s for a result and then fails the script",
            time.as_secs(),
            SCRIPT_WAITS.as_secs()
        );
        let fix = "split it into a quick start and a poll, or give the tool `caller: direct`";
        found.warn("slow-tool", &format!("{}.{field}", options.key), message, fix);
    }
}

fn second_runtime(sent: &ArmRequest, found: &mut Findings) {
    let declared = sent.scenario.built_ins().find(|tool| tool.family == Family::CodeExecution);
    let web = sent.scenario.built_ins().find(|tool| is_filtering_web_tool(&tool.kind));
    if let (Some(declared), Some(web)) = (declared, web) {
        let message = format!("{} brings its own runtime, and a second one confuses the model", web.kind);
        let fix = "remove the code execution tool; callcost adds it to the arms that need it";
        found.warn("second-runtime", &declared.options.key, message, fix);
    }
}

fn caller_choices(sent: &ArmRequest, found: &mut Findings) {
    let (arm, names) = (sent.arm, tool_names(sent.scenario, sent.tools));
    for pattern in arm.callers.keys() {
        let matcher = WildMatch::new(pattern);
        if let Some(names) = names.as_ref().filter(|names| !names.iter().any(|name| matcher.matches(name))) {
            let problem = Problem::new(format!("`{pattern}` matches no tool")).help("remove it");
            let key = sent.arm_key(&format!("callers.{pattern}"));
            found.add(Severity::Warning, "unknown-tool", &key, problem.suggest(pattern, names.iter().copied()));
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
        let first_tool = &sent.tools[0].options.key;
        let key = if arm.callers.is_empty() { format!("{first_tool}.caller") } else { sent.arm_key("callers") };
        found.warn("nothing-from-code", &key, message, "give at least one tool `caller: code`");
    }
}
