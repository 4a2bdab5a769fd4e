use std::time::Duration;

use serde_json::{Map, Value, json};

use super::interpreter::Interpreter;
use super::limits::on_deep_stack;
use super::*;

fn fields(value: Value) -> Map<String, Value> {
    value.as_object().unwrap().clone()
}

fn interpreter() -> Interpreter {
    let limits = Limits { time: Duration::from_secs(20), calls: 50, ..Limits::MODEL };
    Interpreter::new(&["echo".to_owned(), "get-user".to_owned()], &fields(json!({"n": 3})), limits)
}

/// Answers each call with its own input, and gives the sizes of the batches, the output and the error.
fn play(interpreter: &mut Interpreter, code: &str) -> (Vec<usize>, String, String) {
    let mut batches = Vec::new();
    let mut progress = on_deep_stack(|| interpreter.start(code));
    loop {
        match progress {
            ScriptState::Done { stdout, error } => {
                return (batches, stdout, error.map(|error| error.text).unwrap_or_default());
            }
            ScriptState::Waiting(calls) => {
                batches.push(calls.len());
                let results: Vec<String> = calls.iter().map(|call| format!("{}{}", call.name, call.input)).collect();
                progress = interpreter.resume(&results.iter().map(String::as_str).collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn calls_awaited_together_are_one_batch() {
    let code = "import asyncio
async def both(i):
    return await echo(i=i) + await get_user({'i': i})
async def main():
    print(await echo())
    print((await asyncio.gather(*[both(i) for i in range(params['n'])]))[2])
asyncio.run(main())";
    let printed = "echo{}\necho{\"i\":2}get-user{\"i\":2}\n";
    assert_eq!(play(&mut interpreter(), code), (vec![1, 3, 3], printed.to_owned(), String::new()));
}

#[test]
fn a_call_that_is_never_awaited_is_never_made() {
    assert_eq!(play(&mut interpreter(), "forgotten = get_user({})\nawait echo({})").0, [1]);
}

#[test]
fn state_outlives_a_failed_script() {
    let mut interpreter = interpreter();
    let (_, stdout, error) = play(&mut interpreter, "kept = await echo(a=1)\nprint('before')\nawait echo('E07')");
    assert_eq!(stdout, "before\n");
    assert!(error.contains("line 3") && error.ends_with("echo() takes one dict of arguments"), "{error}");
    assert_eq!(play(&mut interpreter, "print(kept)").1, "echo{\"a\":1}\n");
}

#[test]
fn each_limit_ends_the_script_and_not_the_interpreter() {
    let nest = "x = []\nfor i in range(5000):\n x = [x]\n";
    let cases = [
        ("while True:\n try:\n  await echo()\n except Exception:\n  pass", "limit of 50 tool calls"),
        ("while True: print('x' * 9999)", "printed more than the limit of 1 MiB"),
        ("def f(): f()\nf()", "RecursionError"),
        ("'x' * 10**12", "MemoryError"),
        (&format!("{nest}await echo(x=x)"), "nested more than 100 deep"),
        (&format!("{nest}import json\njson.dumps(x)"), "RecursionError"),
        (&format!("{nest}y = [x]\nstr(x)\nx == y"), "RecursionError"),
        ("open('data.txt').read()", "PermissionError"),
        ("import os\nos.getenv('HOME')", "not supported"),
        ("missing()", "NameError"),
    ];
    let mut interpreter = interpreter();
    for (code, expected) in cases {
        let (_, stdout, error) = play(&mut interpreter, code);
        assert!(error.contains(expected) && stdout.len() + error.len() < 2000, "{code}: {error}");
        assert_eq!(play(&mut interpreter, "print(await echo(n=params['n']))").1, "echo{\"n\":3}\n");
    }
}

#[test]
fn an_endless_loop_runs_out_of_time() {
    let limits = Limits { time: Duration::from_millis(200), ..Limits::USER };
    let error = play(&mut Interpreter::new(&[], &Map::new(), limits), "while True: pass").2;
    assert!(error.contains("computed for more than 200ms"), "{error}");
}

#[test]
fn the_dialect_names_only_modules_that_exist() {
    let listed = DIALECT.split_once("modules are ").unwrap().1.split_once(". ").unwrap().0;
    let outside_brackets: String = listed.split(['(', ')']).step_by(2).collect();
    let modules = outside_brackets.replace(" and ", ", ");
    assert_eq!(evaluate(&format!("import {modules}\nmath.floor(x)"), fields(json!({"x": 2.5}))), Ok(json!(2)));
}

#[test]
fn no_call_of_a_module_affects_another() {
    let source = "import datetime
seen = []
async def add(item):
    seen.append(item)
    return {'seen': seen, 1: (params['n'], datetime.date(2027, 1, 2))}
if __name__ == '__main__':
    raise ValueError()";
    let module = PythonFile { name: "t.py", source, params: &fields(json!({"n": 3})), digest: 1 };
    for item in ["a", "b"] {
        let result = module.call("add", &json!({"item": item}), Limits::USER.time);
        assert_eq!(result, Ok(json!({"seen": [item], "1": [3, "2027-01-02"]})));
    }
}

#[test]
fn a_variable_may_have_a_builtins_name() {
    let code = "[[id, type] for id, type in zip(range(2), 'ab')] + [len([max for max in [1]]), max(3, 4)]";
    assert_eq!(evaluate(code, Map::new()), Ok(json!([[0, "a"], [1, "b"], 1, 4])));
}

#[test]
fn a_traceback_names_the_modules_file() {
    let error = PythonFile { name: "t.py", source: "x = 1\n1 / 0", params: &Map::new(), digest: 2 }
        .functions()
        .unwrap_err()
        .text;
    assert!(error.contains("File \"t.py\", line 2"), "{error}");
}

#[test]
fn every_tool_gets_its_own_identifier() {
    assert_eq!(function_names(&["a-b", "a_b", "import", "2fa", "sum"]), ["a_b_", "a_b", "import_", "_2fa", "sum"]);
}
