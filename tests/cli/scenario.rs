//! Scenario files: errors that point at the mistake, and the limits on their size.

mod request_keys;

use crate::support::*;

fn refused(from: &str, to: &str) -> Outcome {
    assert!(STOCK.contains(from));
    stock_project("").write("scenarios/s.yaml", STOCK.replacen(from, to, 1)).run("run scenarios").exits(2)
}

#[test]
fn an_error_names_the_file_the_line_the_key_and_the_fix() {
    refused("source:", "sorce:").snapshot();
    refused("cache: none", "cache: wram").snapshot();
    refused("contains", "contians").snapshot();
    refused("bins.csv", "bin.csv").snapshot();
    refused("max_tokens: 1000", "max_tokens: lots").snapshot();
    refused("model: claude-sonnet-5-5\n", "").snapshot();
    refused("    prompt: How many units are in the first bin?\n", "").snapshot();
    refused("contains: [seven]", "regex: '('").snapshot();
    refused("table: bins.csv", "command: [cat]").snapshot();
    refused("name: bin_stock", "name: bin stock").snapshot();
    refused("cache: none", "params: { bins: 1 }\nsystem: Count {{ bin }}.").snapshot();
    refused("cache: none", "arms: { fast: {} }").snapshot();
    refused("cache: none", "margin: 5").snapshot();
    refused("cache: none", "name: twice").snapshot();
}

#[test]
fn a_value_of_the_wrong_shape_is_told_what_it_must_be() {
    refused("cache: none", "commit_fixtures: yes").snapshot();
    refused("cache: none", "reset: make clean").snapshot();
    refused("cache: none", "volume: 5000").snapshot();
    refused("cache: none", "gate: { max_passes: few }").snapshot();
    refused("cache: none", "max_passes: 5000000000").snapshot();
    refused("cache: none", "params: { commit: 12e4567 }").snapshot();
    refused("contains: [seven]", "contains: { seven: 7 }").snapshot();
    refused("contains: [seven]", "contains: [{{ count }}]").snapshot();
    refused("contains: [seven]", "contains: [seven").snapshot();
    refused("contains: [seven]", "calls: { count: 2 }").snapshot();
}

#[test]
fn a_file_as_it_was_pasted_or_typed_is_told_what_yaml_lacks() {
    refused("name: stock", "```yaml\nname: stock").snapshot();
    refused("    source:", "\tsource:").snapshot();
    refused("    expect:", "    params:\n      note: order #1042\n    expect:").snapshot();
}

#[test]
fn a_key_that_its_kind_of_tool_would_ignore_is_refused() {
    refused("tasks:", "  - { type: web_search_20260209, input_examples: [{}] }\ntasks:").snapshot();
    refused("table: bins.csv", "table: bins.csv, headers: { Accept: text/csv }").snapshot();
    refused("table: bins.csv", "text: ok, decimal: ','").snapshot();
    refused("tasks:", "  - mcp: { url: 'http://127.0.0.1:9/mcp', env: { REGION: eu } }\ntasks:").snapshot();
    refused("tasks:", "  - mcp: { command: [cat], headers: { Region: eu } }\ntasks:").snapshot();
}

#[test]
fn a_parameter_that_only_a_sample_answer_uses_can_be_set() {
    let project = stock_project("    solution: print(7)\n    answer: seven {{ unit }}\nparams: { unit: boxes }");
    project.run("run --simulate --set unit=crates").exits(0);
}

#[test]
fn a_column_whose_name_has_a_space_fills_one_word_of_a_command_line() {
    let project = Project::with_scenario("agent:\n  command: sh app.sh {{ Order No }}\ntasks: { file: t.csv }");
    project.write("scenarios/t.csv", "id,Order No\na,B 12\n").write("scenarios/app.sh", "echo \"$#: $1\" > seen");
    project.run("lint --connect").exits(2);
    assert_eq!(project.read("scenarios/seen"), "1: B 12\n");
}

#[test]
fn an_unknown_name_on_the_command_line_is_refused_with_the_known_ones() {
    let project = stock_project("params: { bins: 1 }");
    project.run("run scenarios --arm programatic").exits(2).snapshot();
    project.run("run scenarios --task x").exits(2).snapshot();
    project.run("run scenarios --set bin=2").exits(2).snapshot();
    project.run("run scenarios --set bins=many").exits(2).snapshot();
    project.run("run scenarios --sweep bins=1,1").exits(2).snapshot();
    project.run(&format!("run scenarios --sweep bins={}", "1,".repeat(101))).exits(2).snapshot();
    project.run("run scenarios --simulate --allow-writes x").exits(2);
    project.run("run scenarios --allow-writes x").exits(2);
    project.run("run nowhere").exits(2).snapshot();
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let laughs: String = (1..12).map(|n| format!("  l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9))).collect();
    refused("cache: none", &format!("params:\n  l0: &l0 lol\n{laughs}")).snapshot();
    refused("cache: none", &format!("params: {{ deep: {}{} }}", "[".repeat(100), "]".repeat(100))).snapshot();
    refused("cache: none", &"#".repeat(17 << 20)).snapshot();
}

#[test]
fn a_list_of_models_runs_every_arm_on_each() {
    let (project, api) = (stock_project(""), stock_api());
    project.write("scenarios/s.yaml", STOCK.replace("claude-sonnet-5-5", "[claude-sonnet-5-5, claude-opus-5-5]"));
    project.run_live(&api.url, "run scenarios --live --rounds 1").exits(0).says("programmatic@opus-5-5");
    assert_eq!(api.requests().iter().filter(|request| request["model"] == "claude-opus-5-5").count(), 4);
}

#[test]
fn the_schema_accepts_the_shipped_scenarios_and_rejects_a_typo() {
    let validator = jsonschema::validator_for(&Project::new().run("schema").exits(0).json()).unwrap();
    let is_valid =
        |yaml: &str| validator.validate(&serde_saphyr::from_str(yaml).unwrap()).map_err(|error| error.to_string());
    for file in callcost::internals::scenario::find(&[root().join("scenarios")]).unwrap() {
        assert_eq!(is_valid(&std::fs::read_to_string(&file).unwrap()), Ok(()), "{file:?}");
    }
    assert!(is_valid(STOCK).is_ok() && is_valid(&STOCK.replace("source:", "sorce:")).is_err());
}
