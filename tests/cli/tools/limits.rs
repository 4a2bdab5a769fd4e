//! Work that cannot be interrupted from within ends its worker, and not the run.

use serde_json::json;

use super::*;

const TEXT: &str = "- { name: get, source: { text: ok } }\nscript_timeout: 1s";
const DOUBLED: &str = "x, y = [1], [1]\nfor i in range(60):\n    x, y = [x, x], [y, y]\n";

#[test]
fn one_huge_operation_in_a_solution_is_stopped() {
    for last_line in ["x", "x == y", "await get(x=x)", "n = 10**30000\npow(3, n, n + 7)"] {
        let outcome = solvable(TEXT, &format!("{DOUBLED}{last_line}")).run("run --simulate");
        outcome.exits(2).snapshot();
    }
}

#[test]
fn one_huge_operation_in_a_python_tool_costs_one_error_result() {
    for state in ["", "ROWS = [str(i) for i in range(9000)]\n"] {
        let project = project("direct", "- { name: power, timeout: 500ms, source: { python: t.py } }");
        project.write("scenarios/t.py", format!("{state}def power(e):\n    n = 10**e\n    return pow(3, n, n + 7)"));
        let got = answers(&project, &[("power", json!({"e": 30000})), ("power", json!({"e": 0}))]);
        assert_eq!(got, ["error: The Python was stopped: it ran out of time.", "3"]);
    }
}

#[test]
fn no_call_changes_a_large_python_file_for_the_next() {
    let project = project("direct", "- { name: take, source: { python: t.py } }");
    project.write("scenarios/t.py", "ROWS = [str(i) for i in range(9000)]\ndef take(n):\n    return ROWS.pop()");
    assert_eq!(answers(&project, &[1, 2, 3].map(|n| ("take", json!({"n": n})))), ["8999"; 3]);
}

#[test]
fn a_damaged_parquet_file_is_named_and_nothing_crashes() {
    let project = solvable("- { name: get, source: { table: t.parquet } }", "print(await get())");
    let whole = std::fs::read(root().join("tests/data/types.parquet")).unwrap();
    project.write("scenarios/t.parquet", &whole).run("lint").exits(0);
    let mut refusals = 0;
    for start in (4..200).step_by(7) {
        let mut damaged = whole.clone();
        damaged[start..start + 5].copy_from_slice(&[0xff, 0xff, 0xff, 0xff, 0x7f]);
        let outcome = project.write("scenarios/t.parquet", damaged).run("lint");
        assert!(!outcome.stderr.contains("panicked"), "{outcome:?}");
        if outcome.code != Some(0) {
            // The cause that follows is in the words of polars.
            outcome.exits(2).says("the file is not whole Parquet").says("--> scenarios/t.parquet");
            refusals += 1;
        }
    }
    assert!(refusals > 0);
    project.write("scenarios/t.parquet", &whole[..whole.len() / 2]).run("lint").exits(2).snapshot();
}

#[test]
fn a_gather_starts_only_as_many_commands_as_the_cores_can_run() {
    let most = (2 * std::thread::available_parallelism().unwrap().get()).max(4);
    let count = "[sh, -c, 'touch running/$$; sleep 0.1; ls running | wc -l; rm running/$$']";
    let project = solvable(
        &format!("- {{ name: count, effect: read, source: {{ command: {count} }} }}"),
        &format!(
            "import asyncio\nseen = await asyncio.gather(*[count(n=n) for n in range(24)])
assert max([int(n.strip()) for n in seen]) <= {most}, seen"
        ),
    );
    std::fs::create_dir(project.path("scenarios/running")).unwrap();
    project.run("run --simulate").exits(0);
}

#[test]
fn a_run_leaves_no_parquet_of_an_earlier_one() {
    let project = solvable(TEXT, "print(await get())");
    let left = || ["trials", "requests"].map(|name| project.path(&format!("reports/latest/{name}.parquet")).exists());
    project.run("run --simulate --parquet").exits(0);
    assert_eq!(left(), [true; 2]);
    project.run("run --simulate").exits(0);
    assert_eq!(left(), [false; 2]);
}
