use serde_json::json;

use super::*;

const TOOLS: &str = "- { name: get-stock, description: Units in a bin., source: { table: t.csv } }
- { name: sum, source: { text: shadowed } }
- { name: refund, effect: write, caller: direct, source: { command: [touch, paid] } }
params: { answer: 42 }";

fn run_scripts(settings: &str, scripts: &[&str]) -> (Project, Api, Value) {
    let project = project("self-hosted", &format!("{TOOLS}\n{settings}"));
    project.write("scenarios/t.csv", "bin,units\nA,4\nB,5\n");
    let api = calling(&scripts.iter().map(|code| ("run_python", json!({"code": code}))).collect::<Vec<_>>());
    let report = project.run_live(&api.url, &format!("{LIVE} --json")).exits(0).json();
    (project, api, report)
}

#[test]
fn scripts_call_the_tools_keep_their_variables_and_replay() {
    let fetch = "import asyncio, json\nbins = await asyncio.gather(*[get_stock({'bin': b}) for b in 'AB'])";
    let (project, api, report) =
        run_scripts("", &[fetch, "print([json.loads(b)[0]['units'] for b in bins], await sum())"]);
    assert_eq!(results(&api), ["(the script printed nothing)", "[4, 5] shadowed\n"]);

    let offered = api.requests()[0]["tools"].clone();
    assert_eq!(
        [&offered[0]["name"], &offered[1]["name"], &offered[2]],
        [&json!("run_python"), &json!("refund"), &Value::Null]
    );
    let description = offered[0]["description"].as_str().unwrap();
    assert!(description.contains("async def get_stock(arguments: dict) -> str\nUnits in a bin."));
    assert!(!description.contains("refund"));

    assert_eq!(report["totals"]["containers"], 0);
    assert_eq!(project.run("run scenarios/s.yaml --json").exits(0).json()["totals"], report["totals"]);
    project.write("scenarios/t.csv", "bin,units\nA,4\nB,6\n");
    project.run("run scenarios/s.yaml").exits(1);
}

#[test]
fn a_script_has_only_the_tools_that_code_may_call() {
    let scripts =
        ["await refund()", "print(open('t.csv').read())", "import os\nprint(os.environ)", "print(params, await sum())"];
    let (project, api, _) = run_scripts("", &scripts);
    let got = results(&api);
    for (result, cause) in got.iter().zip(["NameError", "PermissionError", "not supported"]) {
        assert_error(result, cause);
    }
    assert_eq!(got[3], "{} shadowed\n");
    assert!(!project.path("scenarios/paid").exists());
}

#[track_caller]
fn costs_one_error_result(settings: &str, cases: &[(&str, &str)]) {
    let scripts: Vec<&str> = cases.iter().flat_map(|(script, _)| [*script, "print(await sum())"]).collect();
    let got = results(&run_scripts(settings, &scripts).1);
    assert_eq!(got.len(), scripts.len());
    for (pair, (_, cause)) in got.chunks(2).zip(cases) {
        assert_error(&pair[0], cause);
        assert!(pair[0].len() < 1000, "{}", pair[0]);
        assert_eq!(pair[1], "shadowed\n");
    }
}

#[test]
fn an_endless_loop_costs_one_error_result() {
    let stubborn = "while True:\n try:\n  while True: pass\n except BaseException: pass";
    costs_one_error_result("script_timeout: 1s", &[(stubborn, "computed for more than 1s")]);
}

#[test]
fn a_worker_that_the_interpreter_cannot_stop_is_killed() {
    // The interpreter reads its clock between operations, and this one operation would take hours.
    let stuck = "n = 10**30000\npow(3, n, n + 7)";
    costs_one_error_result("script_timeout: 1s", &[(stuck, "stopped: it ran out of time")]);
}

#[test]
fn a_memory_hog_costs_one_error_result() {
    let hogs = ["x = []\nwhile True: x.append('x' * 10**7)", "s = 'x'\nwhile True: s += s", "'x' * 10**12"];
    costs_one_error_result("", &hogs.map(|hog| (hog, "memory")));
}

#[test]
fn deep_recursion_and_a_flood_of_output_cost_one_error_result_each() {
    let cases = [
        ("def f(n): return f(n + 1)\nf(0)", "RecursionError"),
        (&*format!("x = {}1{}", "(".repeat(300), ")".repeat(300)), "SyntaxError"),
        ("while True: print('x' * 999)", "limit of 1 MiB"),
        ("import asyncio\nawait asyncio.gather(*[sum() for _ in range(10001)])", "limit of 10000 tool calls"),
    ];
    costs_one_error_result("", &cases);
}
