//! `callcost lint`: one case a rule, then the checks that run something.

use serde_json::{Value, json};

use crate::support::{Project, shared};

/// A scenario with nothing to find, and `changes` laid over it. Those under `tool` and `task` go into the first ones.
fn project(mut changes: Value) -> Project {
    let mut scenario = json!({
        "model": "claude-sonnet-5-5",
        "cache": "none",
        "tools": [{ "name": "stock", "description": "Returns a JSON object {units}.", "source": { "text": "{\"units\":41}" } }],
        "tasks": [{
            "prompt": "How many units are left?",
            "expect": { "contains": ["41"] },
            "solution": "print(await stock({}))",
        }],
    });
    let mut lay = |pointer: &str, fields: Value| {
        let target = scenario.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        target.extend(fields.as_object().cloned().unwrap_or_default());
    };
    let mut take = |key: &str| changes.as_object_mut().unwrap().remove(key).unwrap_or_default();
    let (tool, task, more_tools) = (take("tool"), take("task"), take("more_tools"));
    lay("/tools/0", tool);
    lay("/tasks/0", task);
    lay("", changes);
    scenario["tools"].as_array_mut().unwrap().extend(more_tools.as_array().cloned().unwrap_or_default());
    Project::with_scenario(&format!("{scenario:#}"))
}

/// Each finding as `severity rule at key`, after checking that it has a line and a fix.
#[track_caller]
fn findings(project: &Project, flags: &str, code: i32) -> Vec<String> {
    let report = project.run(&format!("lint scenarios --json {flags}")).exits(code).json();
    let describe = |finding: &Value| {
        assert!(finding["line"].is_u64() && finding["help"].is_string(), "{finding}");
        let [severity, rule, key] = ["severity", "rule", "key"].map(|field| finding[field].as_str().unwrap());
        format!("{severity} {rule} at {key}")
    };
    report["files"][0]["findings"].as_array().unwrap().iter().map(describe).collect()
}

macro_rules! cases {
    ($($name:ident: $changes:tt => [$($found:literal),*],)*) => {$(
        #[test]
        fn $name() {
            let expected: &[&str] = &[$($found),*];
            let code = if expected.iter().any(|found| found.starts_with("error")) { 2 } else { 0 };
            assert_eq!(findings(&project(json!($changes)), "", code), expected);
        }
    )*};
}

fn code_arm(field: &str, value: Value) -> Value {
    json!({ "code": { "mode": "programmatic", field: value } })
}

fn tree() -> Value {
    json!({ "type": "object", "properties": { "child": { "$ref": "#" } } })
}

fn takes_a_bin() -> Value {
    json!({ "type": "object", "properties": { "bin": { "type": "string" } } })
}

fn nullable() -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": { "bin": { "type": "string", "nullable": true } } })
}

fn many_tools(count: usize, strict: Option<bool>) -> Vec<Value> {
    let description =
        format!("Returns a JSON object {{units}}. {}", "It looks one item up in the warehouse. ".repeat(20));
    let tool = |index| json!({ "name": format!("t{index}"), "description": description, "strict": strict, "input_schema": { "type": "object", "additionalProperties": false }, "source": { "text": "1" } });
    (0..count).map(tool).collect()
}

cases! {
    a_clean_scenario: {} => [],
    a_model_without_programmatic_calling: { "model": "claude-haiku-4-5" } => ["error no-programmatic-calling at model"],
    self_hosted_works_on_any_model_and_keeps_no_data:
        { "model": "claude-haiku-4-5", "zero_data_retention": true, "arms": { "direct": {}, "self-hosted": {} } } => [],
    an_arms_own_model: { "arms": code_arm("model", json!("claude-haiku-4-5")) } => ["error no-programmatic-calling at arms.code.model"],
    an_old_code_tool: { "arms": code_arm("code_execution", json!("20250825")) } => ["error old-code-execution at arms.code.code_execution"],
    the_old_code_tool_on_a_model_of_its_time:
        { "model": "claude-sonnet-4-5", "arms": code_arm("code_execution", json!("20250825")) } => ["warning retired-model at model"],
    an_old_code_tool_beside_a_new_web_tool:
        { "more_tools": [{ "type": "web_search_20260209" }, { "type": "code_execution_20250825" }], "arms": { "direct": {} } }
        => ["error old-code-execution at tools[2].type", "warning second-runtime at tools[2]"],
    a_container_with_zero_retention: { "zero_data_retention": true } => ["error container-retention at zero_data_retention"],
    a_model_that_needs_retention:
        { "model": "claude-opus-5-6", "zero_data_retention": true, "arms": { "direct": {} } } => ["error model-retention at model"],
    a_circular_schema: { "tool": { "input_schema": tree() } } => ["error circular-schema at tools[0].input_schema"],
    a_circular_schema_called_directly: { "tool": { "input_schema": tree() }, "arms": { "direct": {} } } => [],
    a_strict_tool_called_from_code:
        { "tool": { "strict": true, "input_schema": { "type": "object", "additionalProperties": false } } } => ["error strict at tools[0].strict"],
    too_many_strict_tools: { "more_tools": many_tools(21, Some(true)), "arms": { "direct": {} } } => ["error strict at tools"],
    a_choice_at_the_root_of_a_schema:
        { "tool": { "input_schema": { "type": "object", "oneOf": [{}, { "required": ["a"] }] } } } => ["error schema at tools[0].input_schema"],
    an_argument_name_with_a_space:
        { "tool": { "input_schema": { "type": "object", "properties": { "bin id": {} } } } } => ["error schema at tools[0].input_schema"],
    a_schema_of_an_older_draft: {
        "tool": { "input_schema": { "type": "object", "properties": { "n": { "minimum": 0, "exclusiveMinimum": true } } } },
    } => ["error schema at tools[0].input_schema"],
    a_schema_that_only_names_an_older_draft: { "tool": { "input_schema": {
        "$schema": "http://json-schema.org/draft-07/schema#", "type": "object",
        "properties": { "id": { "anyOf": [{ "type": "string", "pattern": "^(?!x)(?P<n>\\d+)\\Z" }, { "$ref": "#/definitions/Map<K>" }] } },
        "definitions": { "Map<K>": { "type": "object" } },
    } } } => [],
    a_bad_schema_that_only_a_self_hosted_script_sees:
        { "tool": { "input_schema": { "type": "object", "allOf": [{}] } }, "arms": { "self-hosted": {} } } => [],
    a_strict_schema_that_allows_other_keys: { "tool": { "strict": true }, "arms": { "direct": {} } } => ["error schema at tools[0].strict"],
    an_input_example_that_breaks_the_schema:
        { "tool": { "input_schema": takes_a_bin(), "input_examples": [{ "bin": "A1" }, { "bin": 7 }] } } => ["error schema at tools[0].input_examples"],
    input_examples_that_fit: { "tool": { "input_schema": takes_a_bin(), "input_examples": [{ "bin": "A1" }] } } => [],
    a_strict_nullable_that_the_model_rejects:
        { "model": "claude-opus-5-6", "tool": { "strict": true, "input_schema": nullable() }, "arms": { "direct": {} } } => ["error schema at tools[0].strict"],
    a_nullable_in_a_tool_that_is_not_strict: { "model": "claude-opus-5-6", "tool": { "input_schema": nullable() }, "arms": { "direct": {} } } => [],
    a_strict_nullable_that_the_model_takes:
        { "model": "claude-sonnet-4-6", "tool": { "strict": true, "input_schema": nullable() }, "arms": { "direct": {} } } => [],
    a_web_option_of_a_later_version:
        { "more_tools": [{ "type": "web_fetch_20260209", "use_cache": false }] } => ["error web-option at tools[1].use_cache"],
    a_tool_name_of_128_characters: { "more_tools": [{ "name": "n".repeat(128), "output_documented": true, "source": { "text": "1" } }] } => [],
    parallel_calls_off: { "arms": code_arm("parallel", json!(false)) } => ["error parallel-off at arms.code.parallel"],
    a_forced_choice_that_the_model_rejects:
        { "arms": { "direct": { "tool_choice": "any" } } } => ["error tool-choice at arms.direct.tool_choice"],
    a_forced_choice_of_a_code_only_tool:
        { "model": "claude-opus-5", "arms": code_arm("tool_choice", json!({ "type": "tool", "name": "stock" })) }
        => ["error tool-choice at arms.code.tool_choice"],
    a_forced_choice_of_no_tool:
        { "model": "claude-opus-5", "arms": { "direct": { "tool_choice": { "type": "tool", "name": "stocks" } } } }
        => ["error tool-choice at arms.direct.tool_choice"],
    a_forced_choice_that_never_ends:
        { "model": "claude-opus-5", "arms": { "direct": { "tool_choice": "any" } } } => ["warning endless-tool-choice at arms.direct.tool_choice"],
    thinking_that_the_model_rejects: { "thinking": false } => ["error thinking at thinking"],
    a_thinking_budget_over_max_tokens: { "model": "claude-sonnet-4-6", "thinking": 20000 } => ["error thinking at thinking"],
    no_thinking_at_the_top_effort: { "model": "claude-opus-5", "thinking": false, "effort": "max" } => ["error thinking at thinking"],
    effort_that_the_model_rejects: { "model": "claude-sonnet-4-6", "effort": "xhigh" } => ["error effort at effort"],
    too_many_output_tokens: { "max_tokens": 200000 } => ["error max-tokens at max_tokens"],
    a_retired_model: { "model": "claude-sonnet-4-5" } => ["warning retired-model at model"],
    an_unknown_model: { "model": "claude-next", "effort": "max" } => ["warning unknown-model at model"],
    an_undocumented_output: { "tool": { "description": "Looks up stock." } } => ["warning undocumented-output at tools[0].description"],
    an_output_declared_undocumented: { "tool": { "description": "Looks up stock.", "output_documented": false } } => [],
    a_slow_tool: { "tool": { "latency": "5m" } } => ["warning slow-tool at tools[0].latency"],
    a_long_timeout: { "tool": { "timeout": "10m" } } => ["warning slow-tool at tools[0].timeout"],
    large_definitions: { "more_tools": many_tools(60, None) } => ["warning large-definitions at tools"],
    large_definitions_with_a_search_arm:
        { "more_tools": many_tools(60, None), "arms": { "direct": {}, "search": { "mode": "direct", "tool_search": "bm25" } } } => [],
    a_prefix_too_short_to_cache: { "cache": "warm" } => ["warning short-prefix at model"],
    a_prefix_long_enough: { "cache": "warm", "system": "Answer from the records alone. ".repeat(50) } => [],
    mixed_callers: { "arms": { "mixed": {} } } => ["warning mixed-callers at arms.mixed.mode"],
    nothing_called_from_code: { "tool": { "caller": "direct" } } => ["warning nothing-from-code at tools[0].caller"],
    a_callers_pattern_that_matches_nothing:
        { "arms": code_arm("callers", json!({ "stok": "direct" })) } => ["warning unknown-tool at arms.code.callers.stok"],
    an_expected_call_of_no_tool: { "task": { "expect": { "no_calls": ["refund"] } } } => ["warning unknown-tool at tasks[0].expect.no_calls"],
    an_unfilled_placeholder: { "task": { "prompt": "What is in {{ bin }}?" } } => ["warning unfilled-placeholder at tasks[0].prompt"],
    an_answer_in_the_prompt: { "task": { "prompt": "Are 41 units left?" } } => ["warning answer-in-prompt at tasks[0].expect"],
    an_answer_inside_a_longer_number: { "task": { "prompt": "What is in bin 7410?" } } => [],
    a_solution_that_fails_its_expectation: { "task": { "solution": "print(40)" } } => ["warning failing-solution at tasks[0].solution"],
    a_solution_that_gets_an_error: {
        "tool": { "input_schema": { "type": "object", "required": ["bin"] } },
        "task": { "solution": "print(41, await stock({}))" },
    } => ["warning tool-error at tasks[0].solution"],
    a_solution_that_raises: { "task": { "solution": "1 / 0" } } => ["warning failing-solution at tasks[0].solution"],
}

#[test]
fn a_finding_is_printed_with_its_line_fix_and_rule() {
    let project = project(json!({ "max_tokens": 200_000 }));
    project.write("scenarios/broken.yaml", "modle: x");
    project.run("lint scenarios").exits(2).snapshot();
}

#[test]
fn a_repeated_mistake_is_counted_and_not_listed() {
    let project = project(json!({ "more_tools": many_tools(12, Some(true)) }));
    project.run("lint scenarios").exits(2).snapshot();
}

#[test]
fn prices_can_describe_a_new_model() {
    let project = project(json!({ "model": "claude-next" }));
    project.write("prices.yaml", "models: { claude-next: { like: claude-haiku-4-5 } }");
    assert_eq!(findings(&project, "--prices prices.yaml", 2), ["error no-programmatic-calling at model"]);
}

#[test]
fn a_setting_is_placed_in_the_arm_only_if_that_arm_has_it() {
    let arms = "arms: { direct: { model: claude-sonnet-5-5 }, programmatic: {} }";
    let project = Project::with_scenario(&format!(
        "model: claude-haiku-4-5\ncache: none\n{arms}\ntasks: {{ prompt: Go. }}
tools: [{{ name: t, output_documented: true, source: {{ text: ok }} }}]"
    ));
    assert_eq!(findings(&project, "", 2), ["error no-programmatic-calling at model"]);
}

#[test]
fn a_run_stops_at_an_error() {
    project(json!({ "model": "claude-haiku-4-5" })).run("run scenarios --simulate").exits(2).snapshot();
}

/// A read tool that returns `stock.txt`, and a write tool. Both leave a trace when they run.
fn with_commands() -> Project {
    let shell = |script: &str| json!({ "command": ["sh", "-c", script] });
    let order = json!({ "name": "order", "description": "Returns a JSON object {ok}.", "source": shell("touch written"), "effect": "write" });
    let project = project(json!({
        "tool": { "source": shell("touch read; cat stock.txt"), "effect": "read" },
        "more_tools": [order],
        "task": { "solution": "await order({})\nprint(await stock({}))" },
    }));
    project.write("scenarios/stock.txt", "{\"units\":41}");
    project
}

#[test]
fn the_users_systems_are_reached_only_on_request_and_never_written() {
    let project = with_commands();
    project.write("scenarios/stock.txt", "{\"units\":40}");
    project.run("lint scenarios").exits(0).snapshot();
    assert!(!project.path("scenarios/read").exists());
    assert_eq!(findings(&project, "--connect", 0), ["warning failing-solution at tasks[0].solution"]);
    assert!(project.path("scenarios/read").exists() && !project.path("scenarios/written").exists());
}

#[test]
fn results_that_grew_or_now_fail_are_drift() {
    let project = with_commands();
    project.run("lint scenarios --drift").exits(1).snapshot();
    project.run("run scenarios --simulate --record --fixtures kept").exits(0);
    project.run("lint scenarios --drift --fixtures kept").exits(0).snapshot();

    project.write("scenarios/stock.txt", "{\"units\":41,\"bin\":\"A1\"}");
    assert_eq!(findings(&project, "--drift --fixtures kept", 1), ["warning result-drift at tools[0]"]);
    project.run("lint scenarios --drift --fixtures kept --tolerance 100%").exits(0);
    std::fs::remove_file(project.path("scenarios/stock.txt")).unwrap();
    project.run("lint scenarios --drift --fixtures kept").exits(1).snapshot();
    assert!(!project.path("scenarios/written").exists());
}

/// An MCP server that lists the tools in `tools.json`.
const SERVER: &str = r#"
touch started
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) reply="\"result\":{\"tools\":$(cat tools.json)}" ;;
    *) reply='"error":{"code":-32601,"message":"unknown method"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
"#;

#[test]
fn a_servers_undocumented_tools_get_one_warning_whose_advice_ends_it() {
    let tools = ["a", "b"].map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }));
    let found = |documented: Value| {
        let entry =
            json!({ "mcp": { "command": ["sh", "server.sh"], "read": ["*"] }, "output_documented": documented });
        let project = project(json!({ "more_tools": [entry] }));
        project.write("scenarios/server.sh", SERVER).write("scenarios/tools.json", json!(tools).to_string());
        findings(&project, "--connect", 0)
    };
    assert_eq!(found(Value::Null), ["warning undocumented-output at tools[1].mcp"]);
    assert!(found(json!(false)).is_empty());
}

#[test]
fn a_part_or_a_typo_of_a_model_id_gets_a_suggestion() {
    let lint = |model: &str| project(json!({ "model": model })).run("lint").exits(0);
    lint("sonnet").snapshot();
    lint("Opus 5").snapshot();
    lint("claude-sonet-5-5").snapshot();
    lint("claude-next").snapshot();
}

#[test]
fn changed_mcp_definitions_are_drift() {
    let project = project(json!({ "more_tools": [{ "mcp": { "command": ["sh", "server.sh"] } }] }));
    let list = |tools: &[(&str, &str)]| {
        let tool = |(name, keys): &(&str, &str)| json!({ "name": name, "description": format!("Returns a JSON object {{{keys}}}."), "inputSchema": { "type": "object" } });
        project.write("scenarios/tools.json", tools.iter().map(tool).collect::<Value>().to_string());
    };
    project.write("scenarios/server.sh", SERVER);
    list(&[("kept", "id"), ("changed", "id"), ("dropped", "id")]);
    project.run("lint scenarios").exits(0).snapshot();
    assert!(!project.path("scenarios/started").exists());
    project.run("run scenarios --simulate --record").exits(0);
    project.run("lint scenarios --drift").exits(0);

    list(&[("kept", "id"), ("changed", "id, name"), ("added", "id")]);
    project.run("lint scenarios --drift").exits(1).snapshot();
}

#[test]
#[ignore = "needs shared/"]
fn the_mock_apis_scenarios_have_no_error() {
    let folder = shared().join("mock-api/scenarios");
    Project::new().run(&format!("lint '{}'", folder.display())).exits(0).says("4 scenarios: 0 errors");
}
