//! The engine: smooth in sizes, the same as the played trials, and anchored on recorded usage.

use std::sync::{Arc, LazyLock};

use callcost::internals::api::{Settings, raw};
use callcost::internals::simulator::{Anchor, Assumptions, Call, Draw, Engine, Estimate, Plan, Turn};
use callcost::{PriceBook, RequestUse, price};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{FAN_OUT, counts, fan_out, number, project, simulate};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(Arc::new(PriceBook::built_in())));

/// The mode is 0 for direct, 1 for programmatic and 2 for self-hosted.
fn request(mode: usize, more: Value) -> Settings {
    let tool = |name: &str| json!({ "name": name, "description": "Reads it.", "input_schema": { "type": "object" } });
    let mut request = json!({ "model": "claude-sonnet-5-5", "max_tokens": 64000, "tools": [tool("fetch")] });
    match mode {
        0 => {}
        1 => request["tools"][0]["allowed_callers"] = json!(["code_execution_20260120"]),
        _ => request["tools"][0] = tool("run_python"),
    }
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_value(request).unwrap()
}

/// Each step makes `calls` calls together, and each result has `words` words.
fn plan(steps: usize, calls: usize, words: usize) -> Plan {
    let call = |id: usize| Call::new("fetch", raw(&json!({ "id": id })), "word ".repeat(words));
    let turn = Turn {
        prompt: "How many words are there?".into(),
        batches: vec![(0..calls).map(call).collect(); steps],
        script: Some("total = total + len(reply.split())\n".repeat(15).into()),
        printed: Some("42".into()),
        answer: "42".into(),
        pause_us: 0,
    };
    Plan { turns: vec![turn] }
}

fn estimate(mode: usize, plan: &Plan) -> Estimate {
    ENGINE.estimate(&request(mode, json!({})), plan).unwrap()
}

fn cost_and_passes(mode: usize, plan: &Plan, draw: &Draw) -> (f64, u32) {
    let estimate = estimate(mode, plan);
    (estimate.totals(draw).cold_usd.unwrap(), estimate.requests(draw, false).iter().map(|used| used.passes).sum())
}

fn token_usd(requests: &[RequestUse]) -> f64 {
    number(&json!(price(ENGINE.book(), requests).token_cost_usd))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn slightly_larger_results_take_the_same_passes_and_cost_nearly_the_same(
        mode in 0..3usize, steps in 1..4usize, calls in 1..5usize, size in 3.0..8.0f64, draw in 0..200usize,
    ) {
        static DRAWS: LazyLock<Vec<Draw>> = LazyLock::new(|| Assumptions::default().draws());
        let words = size.exp() as usize;
        let [small, large] =
            [words, words + words / 20].map(|words| cost_and_passes(mode, &plan(steps, calls, words), &DRAWS[draw]));
        prop_assert_eq!(small.1, large.1);
        prop_assert!((large.0 / small.0 - 1.0).abs() < 0.08, "{small:?} {large:?}");
    }

    #[test]
    fn one_more_call_adds_at_most_a_pass_and_otherwise_only_its_share(
        mode in 0..3usize, calls in 10..130usize, words in 1..200usize,
    ) {
        let draw = Assumptions::default().typical();
        let [fewer, more] = [calls, calls + 1].map(|calls| cost_and_passes(mode, &plan(1, calls, words), &draw));
        prop_assert!((fewer.1..=fewer.1 + 1).contains(&more.1));
        prop_assert!(more.1 > fewer.1 || (more.0 / fewer.0 - 1.0).abs() < 0.15, "{fewer:?} {more:?}");
    }
}

#[test]
fn one_step_takes_one_script_and_a_large_fan_out_takes_several_passes() {
    let passes =
        |mode, calls, words| cost_and_passes(mode, &plan(1, calls, words), &Assumptions::default().typical()).1;
    assert_eq!([passes(1, 1, 100), passes(1, 1, 5000), passes(2, 120, 100)], [2, 2, 2]);
    assert_eq!([passes(0, 40, 10), passes(0, 41, 10), passes(0, 120, 10)], [2, 3, 4]);
}

#[test]
fn totals_are_the_price_of_the_requests_with_a_warm_or_a_cold_cache() {
    let marker = json!({ "type": "ephemeral", "ttl": "1h" });
    let system = json!([{ "type": "text", "text": "Be brief. ".repeat(300), "cache_control": marker }]);
    for mode in 0..3 {
        let request = request(mode, json!({ "system": system, "cache_control": marker }));
        let (estimate, draw) =
            (ENGINE.estimate(&request, &plan(3, 2, 400)).unwrap(), Assumptions::default().draws()[7]);
        let totals = estimate.totals(&draw);
        for (warm, usd) in [(true, totals.warm_usd), (false, totals.cold_usd)] {
            assert!((token_usd(&estimate.requests(&draw, warm)) - usd.unwrap()).abs() < 1e-5, "{mode} {totals:?}");
        }
        assert!(totals.warm_usd < totals.cold_usd);
    }
}

#[test]
fn clearing_results_bounds_the_context_and_breaks_the_cache() {
    let edit = json!({ "type": "clear_tool_uses_20250919", "trigger": { "type": "input_tokens", "value": 5000 } });
    let last = |edits: Value| {
        let more = json!({ "cache_control": { "type": "ephemeral" }, "context_management": { "edits": edits } });
        let estimate = ENGINE.estimate(&request(0, more), &plan(30, 1, 1000)).unwrap();
        estimate.requests(&Assumptions::default().typical(), false).pop().unwrap().charges[0].tokens
    };
    let (kept, cleared) = (last(json!([])), last(json!([edit])));
    assert!(cleared.prompt() < kept.prompt() / 3, "{kept:?} {cleared:?}");
    assert!(cleared.cache_write_5m > 2 * kept.cache_write_5m, "{kept:?} {cleared:?}");
}

/// A recording of a model whose habits are not the defaults, from a program that marks its own messages.
fn recording(plan: &Plan) -> (Draw, Vec<RequestUse>) {
    let habits = Draw {
        remark_tokens: 90.0,
        before_answer_tokens: 90.0,
        sifting: 0.15,
        token_scale: 1.2,
        ..Assumptions::default().typical()
    };
    (habits, ENGINE.estimate(&caching(0), plan).unwrap().requests(&habits, false))
}

fn caching(mode: usize) -> Settings {
    request(mode, json!({ "cache_control": { "type": "ephemeral" } }))
}

fn logged(steps: usize, calls: usize, words: usize) -> Plan {
    let mut plan = plan(steps, calls, words);
    (plan.turns[0].script, plan.turns[0].printed) = (None, None);
    plan.turns[0].prompt = "Count the words. ".repeat(200).into();
    plan
}

#[test]
fn an_anchor_gives_the_recorded_bill_under_every_draw_and_simulates_only_a_change() {
    let plan = logged(2, 3, 800);
    let (habits, recorded) = recording(&plan);
    let anchor = Anchor::new(estimate(0, &plan), &recorded);
    let usd = |changed: &Estimate, draw: &Draw| anchor.totals(changed, draw).token_usd(anchor.warm_share()).unwrap();
    for draw in &Assumptions::default().draws()[..20] {
        assert!((usd(&estimate(0, &plan), draw) - token_usd(&recorded)).abs() < 1e-9);
    }
    for (mode, changed) in [(0, logged(2, 3, 1600)), (1, plan)] {
        let truth = ENGINE.estimate(&caching(mode), &changed).unwrap().totals(&habits).cold_usd.unwrap();
        let anchored = usd(&estimate(mode, &changed), &Assumptions::default().typical());
        assert!((anchored / truth - 1.0).abs() < 0.02, "mode {mode}: {anchored} against {truth}");
    }
}

#[test]
fn assumptions_fitted_to_recordings_give_back_their_bill() {
    let plans = [logged(1, 1, 50), logged(2, 3, 800), logged(4, 1, 200)];
    let anchors = plans.each_ref().map(|plan| Anchor::new(estimate(0, plan), &recording(plan).1));
    let draw = Assumptions::default().fitted(&anchors.each_ref()).typical();
    let simulated: f64 =
        plans.iter().map(|plan| token_usd(&ENGINE.estimate(&caching(0), plan).unwrap().requests(&draw, false))).sum();
    let recorded: f64 = plans.iter().map(|plan| token_usd(&recording(plan).1)).sum();
    assert!((simulated / recorded - 1.0).abs() < 0.02, "{simulated} against {recorded}");
}

#[test]
fn the_played_low_and_high_cases_are_the_percentiles_of_the_draws() {
    let arms =
        "arms:\n  direct: {}\n  programmatic: {}\n  self-hosted: {}\n  search: { mode: direct, tool_search: bm25 }\n";
    let scenario = simulate(&format!("{FAN_OUT}{arms}"), "--set size=300");
    for (arm, setup) in scenario["arms"].as_array().unwrap().iter().zip(scenario["setup"]["arms"].as_array().unwrap()) {
        for (list, figure) in [("warm", "token_cost_usd"), ("time", "latency_ms")] {
            let mut draws: Vec<f64> =
                setup["draws"][list].as_str().unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
            draws.sort_by(f64::total_cmp);
            for (case, drawn) in [("per_task_low", draws[20]), ("per_task_high", draws[179])] {
                let played = number(&arm[case][figure]) / number(&arm["per_task"][figure]);
                assert!((played / drawn - 1.0).abs() < 0.02, "{} {case} {figure}: {played} {drawn}", arm["name"]);
            }
        }
    }
}

#[test]
fn a_replay_has_the_draws_of_the_run_that_recorded_it() {
    let project = project(FAN_OUT);
    let [recorded, replayed] = ["--simulate --record", ""].map(|flags| {
        project.run(&format!("run scenarios --json {flags}")).exits(0).json()["scenarios"][0]["setup"]["arms"][1]["draws"].take()
    });
    assert!(recorded["cold"].is_string());
    assert_eq!(recorded, replayed);
}

#[test]
fn with_an_answer_what_a_script_prints_is_read_and_not_said() {
    let with = |printed: &str| {
        let scenario = FAN_OUT.replace("print(sum(len(reply) for reply in replies))", printed);
        simulate(&format!("{scenario}    answer: They are all about words.\ncache: none\n"), "--set size=1000")
    };
    let (little, all) = (with("print(len(replies))"), with("print(replies)"));
    assert_eq!(little["arms"][0]["per_task"], all["arms"][0]["per_task"]);
    let read = |scenario: &Value| counts(scenario, 1, ["input_tokens"])[0];
    assert!(read(&all) > read(&little) + 8000.0);
    assert_eq!([&little["verdict"]["winner"], &all["verdict"]["winner"]], ["programmatic", "direct"]);
}

#[test]
fn speed_comes_from_the_price_book_unless_the_scenario_sets_it() {
    let seconds = |model: &str, more: &str| {
        let scenario = simulate(&format!("{FAN_OUT}{more}"), &format!("--arm direct --model {model}"));
        let [api_ms, passes, output] = counts(&scenario, 0, ["api_ms", "passes", "output_tokens"]);
        ((api_ms - 1000.0 * passes) / output * 10.0).round() / 10.0
    };
    let set = "assumptions: { output_token_ms: 2 }\n";
    assert_eq!(
        [seconds("claude-haiku-5-5", ""), seconds("claude-opus-5", ""), seconds("claude-opus-5", set)],
        [3.2, 10.0, 2.0]
    );
}

#[test]
fn a_search_takes_a_pass_of_its_own_unless_it_shares_one() {
    let passes = |shares: u32| {
        let arms = "arms: { search: { mode: direct, tool_search: bm25 } }";
        counts(&fan_out(&format!("{arms}\nassumptions: {{ search_shares_pass: {shares} }}\n")), 0, ["passes"])[0]
    };
    assert_eq!([passes(0), passes(1)], [4.0, 3.0]);
}
