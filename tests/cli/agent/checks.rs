//! `check` on an agent: how often it starts the program, and what it sees of the program's history.

use std::sync::atomic::{AtomicU64, Ordering};

use callcost::PriceBook;
use callcost::internals::cost::tokens;
use serde_json::{Value, json};

use super::program::{Played, live, play, project, stock_model};
use crate::support::{Api, Project, calls, says, turn_of};

fn check(project: &Project, edit: impl Fn(&mut Value) + Sync) -> Played {
    play(project, project.command("check scenarios --json"), |program| program.answer(&edit))
}

fn changes(played: &Played) -> Value {
    played.outcome.json()["scenarios"][0]["changes"].take()
}

fn dollars(amount: &Value) -> f64 {
    amount.as_str().unwrap().parse().unwrap()
}

#[test]
fn trials_that_make_the_same_calls_share_one_start_and_are_all_priced() {
    let longer = |body: &mut Value| body["system"] = "Count every bin twice. ".repeat(300).into();
    let [one, three] = [1, 3].map(|rounds| {
        let project = project("", "");
        live(&project, &Api::new(stock_model), &format!("--rounds {rounds}"), |program| program.answer(|_| {}));
        [check(&project, |_| {}), check(&project, longer)]
    });
    // One start shows the program's first request, and then each arm has one.
    assert_eq!(three.each_ref().map(|played| (played.starts, played.outcome.code)), [(3, Some(0)), (3, Some(1))]);
    assert_eq!(changes(&three[1])[0]["id"], "system prompt");
    assert_eq!(changes(&three[1]), changes(&one[1]));
}

#[test]
fn a_trial_with_a_read_of_its_own_gets_a_start_and_one_with_a_write_of_its_own_does_not() {
    let trials = AtomicU64::new(0);
    let api = Api::new(move |request| match turn_of(request) {
        0 => {
            let trial = trials.fetch_add(1, Ordering::SeqCst);
            calls(&[("get_stock", json!({"pad": trial % 2})), ("reorder", json!({"bin": trial}))])
        }
        _ => says("seven"),
    });
    let project = project("", "arms: { direct: {} }");
    live(&project, &api, "--rounds 4", |program| program.answer(|_| {}));
    let checked = check(&project, |_| {});
    assert_eq!((checked.starts, checked.ran.len(), changes(&checked)), (3, 2, json!([])));
}

/// Keeps the question, and the last call with its result.
fn keep_the_last_step(body: &mut Value) {
    let messages = body["messages"].as_array_mut().unwrap();
    messages.drain(1..messages.len().max(3) - 2);
}

#[test]
fn a_change_in_trimming_costs_what_a_new_recording_does() {
    // It makes six calls, each with a longer result than the last, and bills what it is sent.
    let book = PriceBook::built_in();
    let api = Api::new(move |request| {
        let last_call = request["messages"].as_array().unwrap().iter().rfind(|said| said["role"] == "assistant");
        let mut reply = match last_call.map_or(0, |said| said["content"][0]["input"]["pad"].as_u64().unwrap()) {
            12_000 => says("seven"),
            pad => calls(&[("get_stock", json!({"pad": pad + 2000}))]),
        };
        reply["usage"]["input_tokens"] = tokens::request(&book, request).into();
        reply
    });
    let edits: [fn(&mut Value); 2] = [|_| {}, keep_the_last_step];
    let [(whole, whole_usd), (trimmed, trimmed_usd)] = edits.map(|edit| {
        let project = project("", "arms: { direct: {} }");
        let results = live(&project, &api, "--json", |program| program.answer(edit)).outcome.exits(0).json();
        (project, 1000.0 * dollars(&results["scenarios"][0]["arms"][0]["per_task"]["cost_usd"]))
    });
    assert_eq!(changes(&check(&trimmed, keep_the_last_step)), json!([]));
    for (project, edit, code, added) in
        [(&whole, edits[1], 0, trimmed_usd - whole_usd), (&trimmed, edits[0], 1, whole_usd - trimmed_usd)]
    {
        let checked = check(project, edit);
        let found = changes(&checked);
        assert_eq!((checked.outcome.code, &found[0]["id"], &found[1]), (Some(code), &json!("history"), &Value::Null));
        assert!((dollars(&found[0]["cost_usd"]["direct"]) / added - 1.0).abs() < 0.03, "{found} for {added}");
    }
    play(&trimmed, trimmed.command("check scenarios"), |program| program.answer(|_| {})).outcome.snapshot();
    // The command that it gives measures the program anew.
    live(&trimmed, &api, "--fresh", |program| program.answer(|_| {})).outcome.exits(0);
    assert_eq!(changes(&check(&trimmed, |_| {})), json!([]));
}
