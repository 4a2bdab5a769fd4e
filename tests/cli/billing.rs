//! Every rule that changes a bill, and the monthly forecast.

mod prices;

use callcost::PriceBook;
use callcost::internals::api::{Message, stream};
use callcost::internals::cost::billing::{self, Counts};
use callcost::internals::cost::meter::{self, RequestFacts, RequestUse};
use callcost::internals::record::Timing;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::support::*;

fn response(model: &str, usage: Value, more: Value) -> Message {
    let mut message =
        json!({"model": model, "content": [{"type": "text", "text": "."}], "stop_reason": "end_turn", "usage": usage});
    for (key, value) in more.as_object().into_iter().flatten() {
        message[key] = value.clone();
    }
    serde_json::from_str(&message.to_string()).unwrap()
}

fn metered(message: &Message) -> RequestUse {
    meter::request(&RequestFacts::default(), message, None)
}

fn price(requests: &[RequestUse]) -> Counts {
    static BOOK: std::sync::LazyLock<PriceBook> = std::sync::LazyLock::new(PriceBook::built_in);
    billing::price(&BOOK, requests)
}

#[test]
fn each_rule_gives_its_published_price() {
    let m = 1_000_000;
    let refusal = |category: &str| json!({"content": [], "stop_reason": "refusal", "stop_details": {"type": "refusal", "category": category}});
    let iterations = json!([{"type": "compaction", "input_tokens": m}, {"type": "advisor_message", "model": "claude-opus-5", "output_tokens": m}]);
    let cases = [
        (
            "sonnet-5-5",
            json!({"input_tokens": m, "cache_read_input_tokens": m, "output_tokens": m}),
            json!({}),
            Some(dec!(12.1)),
        ),
        ("fable-5-2", json!({"cache_read_input_tokens": m}), json!({}), Some(dec!(0.2))),
        // The split describes only the first pass; the rest of the total is the server's own 5m writes.
        (
            "sonnet-5",
            json!({"cache_creation_input_tokens": 3 * m, "cache_creation": {"ephemeral_1h_input_tokens": m, "ephemeral_5m_input_tokens": 0}}),
            json!({}),
            Some(dec!(9)),
        ),
        ("sonnet-5", json!({"input_tokens": 7, "iterations": iterations}), json!({}), Some(dec!(27))),
        ("haiku-5-5", json!({"input_tokens": 100_000, "output_tokens": m}), json!({}), Some(dec!(0.51))),
        (
            "haiku-5-5",
            json!({"input_tokens": 100_000, "cache_read_input_tokens": 1, "output_tokens": m}),
            json!({}),
            Some(dec!(2.55000005)),
        ),
        (
            "opus-5-5",
            json!({"output_tokens": m, "service_tier": "batch", "inference_geo": "us"}),
            json!({}),
            Some(dec!(11)),
        ),
        ("opus-5-5", json!({"output_tokens": m, "speed": "fast"}), json!({}), Some(dec!(40))),
        ("sonnet-5", json!({"output_tokens": m, "speed": "fast"}), json!({}), None),
        (
            "sonnet-5",
            json!({"output_tokens": 0, "service_tier": "batch", "server_tool_use": {"web_search_requests": 3, "web_fetch_requests": 9}}),
            json!({}),
            Some(dec!(0.03)),
        ),
        ("opus-5", json!({"input_tokens": m}), refusal("cyber"), Some(dec!(0))),
        ("opus-5", json!({"input_tokens": m}), refusal("bio"), Some(dec!(5))),
        ("opus-5", json!({"input_tokens": m}), json!({"stop_reason": "refusal"}), Some(dec!(5))),
        ("opus-5-9", json!({"input_tokens": m}), json!({}), None),
    ];
    for (model, usage, more, cost) in cases {
        let message = response(&format!("claude-{model}"), usage.clone(), more);
        assert_eq!(price(&[metered(&message)]).cost_usd, cost, "{model} {usage}");
    }
}

#[test]
fn a_container_is_billed_once_from_first_to_last_use() {
    let at = |minute: u64, id: Option<&str>, facts: RequestFacts| {
        let message = response("claude-sonnet-5", json!({}), json!({"container": id.map(|id| json!({"id": id}))}));
        meter::request(
            &facts,
            &message,
            Some(Timing { start_us: minute * 60_000_000, first_token_us: None, duration_us: 60_000_000 }),
        )
    };
    let minutes = |requests: &[RequestUse]| {
        let counts = price(requests);
        [counts.containers, counts.billed_container_minutes, counts.worst_case_container_minutes]
            .map(|count| count.to_string())
    };
    let plain = RequestFacts::default;
    assert_eq!(minutes(&[at(0, Some("a"), plain()), at(1, Some("a"), plain())]), ["1", "5", "10"]);
    assert_eq!(
        minutes(&[at(0, Some("a"), plain()), at(11, Some("a"), plain()), at(12, Some("b"), plain())]),
        ["2", "17", "17"]
    );
    assert_eq!(minutes(&[at(0, None, RequestFacts { has_files: true, ..plain() })]), ["1", "5", "5"]);
    assert_eq!(minutes(&[at(0, Some("a"), RequestFacts { has_filtering_web_tool: true, ..plain() })]), ["1", "0", "0"]);
}

fn any_response() -> impl Strategy<Value = Message> {
    let models =
        prop::sample::select(vec!["claude-haiku-5-5", "claude-opus-5-5", "claude-3-haiku", "claude-fable-5-1"]);
    let kinds = prop::collection::vec(0..4usize, 0..6);
    (models, prop::array::uniform5(0..80_000u64), 0..4u64, any::<[bool; 2]>(), prop::option::of(0..3u8), kinds).prop_map(
        |(model, [input, short, long, read, output], searches, [batch, us], container, kinds)| {
            let usage = json!({
                "input_tokens": input, "cache_creation_input_tokens": short + long, "cache_read_input_tokens": read, "output_tokens": output,
                "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long},
                "server_tool_use": {"web_search_requests": searches},
                "service_tier": if batch { "batch" } else { "standard" }, "inference_geo": if us { "us" } else { "global" },
            });
            let [script, ended] = [script_calls("f", json!({"a": [1]})), script_ends("out", "é\n")].map(|mut m| m["content"].take());
            let blocks = [&script[0], &script[1], &ended[0], &ended[1]];
            let content: Vec<&Value> = kinds.into_iter().map(|kind| blocks[kind]).collect();
            response(model, usage, json!({"content": content, "container": container.map(|n| json!({"id": format!("c{n}")}))}))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn parts_add_up_to_totals(responses in prop::collection::vec(any_response(), 1..8)) {
        let trials: Vec<Counts> = responses.iter().map(|message| price(&[metered(message)])).collect();
        let (total, together) = (Counts::total(&trials), price(&responses.iter().map(metered).collect::<Vec<_>>()));
        prop_assert_eq!(total.cost_usd, billing::sum(trials.iter().map(|trial| trial.cost_usd)));
        prop_assert_eq!(total.cost_usd, billing::sum([total.token_cost_usd, total.container_cost_usd, total.fee_cost_usd]));
        prop_assert_eq!((together.token_cost_usd, together.prompt_tokens()), (total.token_cost_usd, total.prompt_tokens()));
    }

    #[test]
    fn order_does_not_matter(responses in prop::collection::vec(any_response(), 1..8), seed in any::<u64>()) {
        let mut requests: Vec<RequestUse> = responses.iter().map(metered).collect();
        let before = price(&requests);
        fastrand::Rng::with_seed(seed).shuffle(&mut requests);
        prop_assert_eq!(price(&requests), before);
    }

    #[test]
    fn more_use_never_costs_less(first in any_response(), second in any_response(), class in 0..5usize, more in 1..90_000u64) {
        let mut request = metered(&first);
        let before = price(std::slice::from_ref(&request)).cost_usd.unwrap();
        prop_assert!(price(&[request.clone(), metered(&second)]).cost_usd.unwrap() >= before);
        let tokens = &mut request.charges[0].tokens;
        *[&mut tokens.input, &mut tokens.cache_write_5m, &mut tokens.cache_write_1h, &mut tokens.cache_read, &mut tokens.output][class] += more;
        prop_assert!(price(&[request]).cost_usd.unwrap() > before);
    }

    #[test]
    fn streamed_and_whole_responses_meter_alike(message in any_response()) {
        let whole: Message = serde_json::from_slice(&message.to_body()).unwrap();
        prop_assert_eq!(metered(&stream::fold_body(&stream::unfold(&message)).unwrap()), metered(&whole));
    }
}

fn decimal(value: &Value) -> Decimal {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn the_forecast_takes_off_the_free_hours() {
    let project = stock_project("");
    project.run_live(&stock_api().url, "run scenarios --live --rounds 2").exits(0);
    let month = |volume: &str| {
        let outcome =
            project.write("scenarios/s.yaml", format!("{STOCK}volume: {{ {volume} }}")).run("run scenarios --json");
        outcome.exits(0).json()["scenarios"][0]["forecast"][1].take()
    };
    let container_usd = |volume: &str| decimal(&month(volume)["container_cost_usd"]).round_dp(2);
    assert_eq!(container_usd("tasks_per_month: 18600"), dec!(0));
    assert_eq!(container_usd("tasks_per_month: 100000"), dec!(339.17));
    assert_eq!(container_usd("tasks_per_month: 100000, tasks_per_container: 10"), dec!(0));
    assert_eq!(container_usd("tasks_per_month: 18600, free_hours_used: 1000"), dec!(50));
    let large = month("tasks_per_month: 100000");
    assert_eq!(
        json!([large["container_hours"], large["token_cost_usd"], large["free_hours_end_at"]]),
        json!([8333.33, "600", 18600])
    );
    assert_eq!(decimal(&large["worst_case_cost_usd"]).round_dp(2), dec!(1355.83));
}

#[test]
fn a_suite_takes_the_allowance_once_and_the_volume_can_change_the_winner() {
    let project = stock_project("");
    project.write("scenarios/t.yaml", STOCK.replace("name: stock", "name: other"));
    let api = stock_api_costing(|request| if is_programmatic(request) { 1000 } else { 1500 });
    let at_list = project.run_live(&api.url, "run scenarios --live --rounds 5 --json").exits(0).json();
    let at_volume = project.run("report reports/latest --tasks-per-month 18600 --json").exits(0).json();
    assert_eq!(
        json!([at_list["scenarios"][0]["verdict"]["winner"], at_volume["scenarios"][0]["verdict"]["winner"]]),
        json!(["direct", "programmatic"])
    );
    assert_eq!(
        json!([at_volume["suite"][1]["plan"], at_volume["suite"][1]["container_cost_usd"]]),
        json!(["programmatic", "77.5"])
    );
    assert!(at_list["scenarios"][0]["by_volume"]["summary"].as_str().unwrap().contains("below 35,770 tasks"));
}

#[test]
fn a_user_gap_and_a_colder_cache_reprice_the_same_tokens() {
    let api = Api::new(|request| {
        let mut reply = script_ends("7", "seven");
        reply["container"] = json!({"id": "container_1"});
        let read = if turn_of(request) == 0 { 10_000 } else { 50_000 };
        reply["usage"] = json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": 40_000, "output_tokens": 0});
        reply
    });
    let project = stock_project("");
    let chat =
        STOCK.replace("How many units are in the first bin?", "[One., Two.]").replace("cache: none", "cache: warm");
    project
        .write("scenarios/s.yaml", &chat)
        .run_live(&api.url, "run scenarios --live --rounds 1 --arm programmatic")
        .exits(0);
    let with_gap = |gap: &str| {
        project.write(
            "scenarios/s.yaml",
            format!(
                "{chat}volume: {{ tasks_per_month: 6000, free_hours_used: 1550, warm_share: 100%, user_gap: {gap} }}"
            ),
        );
        project.run("run scenarios --arm programmatic --json").exits(0).json()["scenarios"][0].take()
    };
    let (short, long) = (with_gap("1m"), with_gap("10m"));
    let whole_dollars = |result: &Value, name: &str| decimal(&result["forecast"][0][name]).round();
    assert_eq!(
        [whole_dollars(&short, "token_cost_usd"), whole_dollars(&short, "container_cost_usd")],
        [dec!(1236), dec!(25)]
    );
    // The 40,000 tokens after the shared prefix are written again at $2.50, not read at $0.10.
    assert_eq!(
        [whole_dollars(&long, "token_cost_usd"), whole_dollars(&long, "container_cost_usd")],
        [dec!(1812), dec!(50)]
    );
    assert_eq!(whole_dollars(&long, "idle_unbilled_cost_usd"), dec!(1837));
    let what_if = ["cold_cache_cost_usd", "no_cache_cost_usd"].map(|name| decimal(&short["arms"][0][name]).round_dp(4));
    assert_eq!(what_if, [dec!(0.2342), dec!(0.2842)]);
}

#[test]
fn an_unknown_model_is_unpriced_until_a_price_file_adds_it() {
    let api = Api::new(|request| {
        let mut reply = stock_reply(request);
        reply["model"] = "gateway/large".into();
        reply
    });
    let project = stock_project("");
    let totals = project.run_live(&api.url, "run scenarios --live --rounds 1 --json").exits(1).says("--prices").json()
        ["totals"]
        .take();
    assert_eq!(json!([totals["input_tokens"], totals["cost_usd"]]), json!([4000, null]));
    project.write("prices.yaml", "models:\n  gateway/large: { like: claude-sonnet-5-5, input: 1 }\n");
    assert_eq!(
        project.run("report reports/latest --prices prices.yaml --json").exits(0).json()["totals"]["token_cost_usd"],
        "0.008"
    );
    project.run("report reports/latest").exits(2).snapshot();
    project.run("prices --prices prices.yaml").exits(0).says("gateway/large 1.00 1.25 2.00 0.05 10.00");
    project
        .write("prices.yaml", "date: 2026-01-01")
        .run("prices --prices prices.yaml")
        .exits(0)
        .says("more than 90 days ago");
    project.write("prices.yaml", "models: { x: { input: 1 } }").run("prices --prices prices.yaml").exits(2).snapshot();
    project
        .write("prices.yaml", "models: { claude-opus-5: { input: -1 } }")
        .run("prices --prices prices.yaml")
        .exits(2)
        .snapshot();
}

#[test]
fn time_spent_waiting_to_retry_is_not_forecast_as_container_time() {
    let timed = |start_us| RequestUse {
        container: Some("c".into()),
        timing: Some(Timing { start_us, first_token_us: None, duration_us: 3_000_000 }),
        ..RequestUse::default()
    };
    let requests = [timed(0), timed(60_000_000)];
    let volume = callcost::internals::scenario::Volume { tasks_per_container: 1000, ..Default::default() };
    let task = billing::TaskUse::of(&PriceBook::built_in(), &volume, Default::default(), &requests, &price(&requests));
    assert_eq!(task.container_minutes, dec!(0.1));
}
