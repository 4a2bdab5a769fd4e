//! Which rates apply: price files, spellings of a model, gateways, fallbacks and long prompts.

mod providers;

use serde_json::{Value, json};

use crate::support::{Api, Project, says, stock_api, stock_project};

fn tally(model: &str, content: Value, usage: Value, prices: &str) -> Value {
    let response = json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": content,
        "stop_reason": "end_turn", "usage": usage,
    });
    let project = Project::new();
    project.write("r.json", response.to_string()).write("p.yaml", prices);
    project.run("tally r.json --json --prices p.yaml").exits(0).json()["totals"]["token_cost_usd"].take()
}

fn million_in(model: &str, prices: &str) -> Value {
    tally(model, json!([]), json!({"input_tokens": 1_000_000, "output_tokens": 0}), prices)
}

#[test]
fn a_model_is_found_under_any_spelling_in_a_log_and_in_a_price_file() {
    assert_eq!(million_in("vendor/claude-opus-4.8", "{}"), "5");
    for id in ["claude-opus-4-8-latest", "claude-opus-4-8-20260528", "Claude-Opus-4.8"] {
        assert_eq!(million_in("claude-opus-4-8", &format!("models: {{ {id}: {{ input: 3 }} }}")), "3", "{id}");
    }
}

#[test]
fn like_means_the_same_wherever_it_stands() {
    let entries = ["top: { like: middle }", "middle: { like: claude-opus-5 }", "claude-opus-5: { input: 3 }"];
    for order in [[0, 1, 2], [2, 1, 0], [1, 0, 2]] {
        assert_eq!(million_in("top", &format!("models: {{ {} }}", order.map(|at| entries[at]).join(", "))), "3");
    }
    let project = Project::new();
    project.write("p.yaml", "models: { a: { like: b }, b: { like: a } }").run("prices --prices p.yaml").snapshot();
}

#[test]
fn an_attempt_that_a_fallback_replaced_is_free_outside_the_billed_categories() {
    let cost = |category: &str, output: u64| {
        let hop = json!({"type": "fallback", "from": {"model": "claude-fable-5"}, "trigger": {"category": category}});
        let iterations = json!([
            {"type": "message", "model": "claude-fable-5", "input_tokens": 1_000_000, "output_tokens": output},
            {"type": "fallback_message", "model": "claude-opus-5", "input_tokens": 1_000_000, "output_tokens": 0},
        ]);
        tally(
            "claude-opus-5",
            json!([hop]),
            json!({"input_tokens": 1, "output_tokens": 0, "iterations": iterations}),
            "{}",
        )
    };
    assert_eq!([cost("cyber", 0), cost("bio", 0), cost("cyber", 20_000)], ["5", "15", "16"]);
}

#[test]
fn the_long_prompt_premium_goes_by_each_pass() {
    let two_passes = json!([
        {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}},
        {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {}},
        {"type": "text", "text": "Read."},
    ]);
    let cost = |input: u64| {
        tally("claude-haiku-5-5", two_passes.clone(), json!({"input_tokens": input, "output_tokens": 0}), "{}")
    };
    assert_eq!([cost(160_000), cost(220_000)], ["0.016", "0.11"]);
}

#[test]
fn a_gateway_is_priced_at_its_own_rates_and_the_model_that_answered_is_named() {
    let (project, api) = (stock_project("arms: { direct: {} }"), Api::turns(vec![says("seven")]));
    project.write("p.yaml", "models: { house/big: { like: claude-opus-5, input: 10, output: 100 } }");
    for (model, cost, priced_as) in
        [("house/big --prices p.yaml", "0.02", "house/big"), ("claude-opus-5", "0.003", "claude-sonnet-5-5")]
    {
        let outcome = project.run_live(&api.url, &format!("run --live --rounds 1 --model {model}")).exits(0);
        outcome.says("claude-sonnet-5-5 answered requests for").says(&format!("priced as {priced_as}."));
        let results: Value = serde_json::from_str(&project.read("reports/latest/results.json")).unwrap();
        assert_eq!(results["totals"]["token_cost_usd"], cost);
    }
}

#[test]
fn an_override_that_changes_nothing_is_refused() {
    let project = stock_project("params: { depth: 1 }\narms: { direct: { cache: none } }");
    project.run_live(&stock_api().url, "run --live --rounds 1").exits(0);
    project.write("p.yaml", "models: { claude-opus-5: { input: 1 } }");
    for flags in ["--prices p.yaml", "--set depth=2", "--sweep depth=1,2", "--set cache=cold"] {
        project.run(&format!("run {flags}")).exits(2).snapshot();
    }
}
