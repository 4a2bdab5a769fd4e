//! The token estimator, against reference counts and recorded usage, and on input that is odd or large.

use std::sync::LazyLock;

use callcost::internals::api::Usage;
use callcost::internals::cost::catalog::{PriceBook, Tokenizer};
use callcost::internals::cost::tokens;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::shared;

const OLD: &str = "claude-sonnet-4-6";
const NEW: &str = "claude-sonnet-5-5";

fn count(request: &Value) -> u64 {
    static BOOK: LazyLock<PriceBook> = LazyLock::new(PriceBook::built_in);
    tokens::request(&BOOK, request)
}

fn with_messages(model: &str, messages: Value) -> u64 {
    count(&json!({ "model": model, "messages": messages }))
}

fn tool(fields: Value) -> Value {
    let mut tool =
        json!({ "name": "stock", "description": "Units in a bin. ".repeat(50), "input_schema": { "type": "object" } });
    tool.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    tool
}

#[test]
fn the_newer_tokenizer_needs_more_for_english_but_not_for_digits() {
    let both = |text: &str| [Tokenizer::To46, Tokenizer::From47].map(|tokenizer| tokens::text(tokenizer, text) as f64);
    let [old, new] = both(&"The invoice was approved by the regional manager after several reminders. ".repeat(20));
    assert!((1.25..1.8).contains(&(new / old)), "{old} {new}");
    assert!(both(&"123456789".repeat(100)).iter().all(|tokens| (290.0..310.0).contains(tokens)));
    assert_eq!(both(""), [0.0, 0.0]);
}

#[test]
fn programmatic_calling_adds_the_published_overhead() {
    for (model, published) in [(OLD, 2_500..2_800), (NEW, 3_400..4_250)] {
        let direct = count(&json!({ "model": model, "tools": [tool(json!({}))] }));
        let from_code = tool(json!({ "allowed_callers": ["code_execution_20260120"] }));
        let tools = json!([from_code, { "type": "code_execution_20260120", "name": "code_execution" }]);
        let overhead = count(&json!({ "model": model, "tools": tools })) - direct;
        assert!(published.contains(&overhead), "{model}: {overhead}");
    }
}

#[test]
fn calls_from_code_and_their_results_are_free() {
    let exchange = |caller: &str| {
        let call = json!({ "type": "tool_use", "id": "a", "name": "stock", "input": {}, "caller": { "type": caller } });
        let result = json!({ "type": "tool_result", "tool_use_id": "a", "content": "unit ".repeat(500) });
        with_messages(NEW, json!([{ "role": "assistant", "content": [call] }, { "role": "user", "content": [result] }]))
    };
    assert_eq!(exchange("code_execution_20260120"), with_messages(NEW, json!([])));
    assert!(exchange("direct") > 500);
}

#[test]
fn a_deferred_tool_counts_once_it_is_found() {
    let found = |name: &str| {
        let references = json!({ "tool_references": [{ "type": "tool_reference", "tool_name": name }] });
        let messages =
            json!([{ "role": "assistant", "content": [{ "type": "tool_search_tool_result", "content": references }] }]);
        count(&json!({ "model": NEW, "tools": [tool(json!({ "defer_loading": true }))], "messages": messages }))
    };
    let definition = tokens::definition(Tokenizer::From47, &tool(json!({})), false);
    assert!((found("stock") - found("other")).abs_diff(definition) <= 1);
}

#[test]
fn only_newer_models_reread_the_thinking_of_earlier_turns() {
    let thought = json!({ "type": "thinking", "thinking": "", "signature": "A".repeat(6000) });
    let messages = json!([{ "role": "assistant", "content": [thought] }, { "role": "user", "content": "Go on" }]);
    assert!(with_messages(NEW, messages.clone()) > 1000);
    assert!(with_messages("claude-haiku-4-5", messages) < 20);
}

#[test]
fn an_image_counts_by_its_pixels_up_to_a_limit() {
    use base64::Engine;
    let gif = |side: u16| {
        let header = [&b"GIF89a"[..], &side.to_le_bytes(), &side.to_le_bytes(), &[0; 8]].concat();
        let source = json!({ "type": "base64", "data": base64::prelude::BASE64_STANDARD.encode(header) });
        tokens::block(Tokenizer::To46, &json!({ "type": "image", "source": source }), false)
    };
    assert!((100..110).contains(&gif(280)));
    assert!((1560..1580).contains(&gif(60_000)));
}

fn odd_json() -> impl Strategy<Value = Value> {
    const WORDS: &[&str] = &[
        "messages",
        "content",
        "tools",
        "type",
        "role",
        "user",
        "system",
        "source",
        "data",
        "input",
        "id",
        "caller",
        "text",
        "image",
        "document",
        "thinking",
        "tool_use",
        "tool_result",
        "compaction",
        "allowed_callers",
        "",
    ];
    let word = || proptest::sample::select(WORDS);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<f64>().prop_map(Value::from),
        word().prop_map(Value::from),
        ".*".prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 80, 6, move |inner| {
        let object = prop::collection::vec((word(), inner.clone()), 0..6).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_json_has_a_count(odd in odd_json()) {
        let nested = json!({ "system": odd, "tools": [odd], "messages": [odd, { "content": [odd] }] });
        prop_assert!(count(&odd) > 0 && count(&nested) > 0);
    }

    #[test]
    fn a_text_takes_at_least_one_token_and_few_a_byte(text in ".+") {
        for tokenizer in [Tokenizer::To46, Tokenizer::From47] {
            prop_assert!((1..=4 * text.len() as u64).contains(&tokens::text(tokenizer, &text)));
        }
    }
}

/// Ten times the text is ten times the tokens, in shapes that a tokenizer cannot cut at spaces.
fn counts_in_proportion_without_spaces(bytes: usize) {
    for alphabet in
        ["a", "abcdefghijklmnop", "aB3+/xYz", "0123456789", "{}[]\":,", "=", "\n", "客户重置密码", "привет", "😀👍"]
    {
        let (alphabet, mut random): (Vec<char>, _) = (alphabet.chars().collect(), fastrand::Rng::with_seed(1));
        let mut tokens = |bytes: usize| {
            let text: String =
                (0..bytes / alphabet[0].len_utf8()).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            tokens::text(Tokenizer::From47, &text) as f64
        };
        let ratio = tokens(bytes) / tokens(bytes / 10);
        assert!((9.5..10.5).contains(&ratio), "{alphabet:?}: {ratio}");
    }
}

#[test]
fn text_without_spaces_counts_in_proportion() {
    counts_in_proportion_without_spaces(30_000);
}

#[test]
#[ignore = "needs a minute in a debug build"]
fn ten_megabytes_without_spaces_count_in_proportion() {
    counts_in_proportion_without_spaces(10_000_000);
}

fn lines(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(shared().join(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each pair is an estimate and the true count.
#[track_caller]
fn assert_close(pairs: impl Iterator<Item = (u64, u64)>, most_median: f64, most_p90: f64) {
    let mut errors: Vec<f64> =
        pairs.map(|(estimate, actual)| estimate.abs_diff(actual) as f64 / actual as f64).collect();
    errors.sort_by(f64::total_cmp);
    assert!(errors.len() > 100);
    let (median, p90) = (errors[errors.len() / 2], errors[errors.len() * 9 / 10]);
    println!("n {}, median {median:.3}, p90 {p90:.3}", errors.len());
    assert!(median <= most_median && p90 <= most_p90, "median {median}, p90 {p90}");
}

// The weights were fitted on these two files, so the next two tests guard the library against drifting from its fit.
// The fit itself reports the errors on what it did not see.

#[test]
#[ignore = "needs shared/"]
fn texts_are_close_to_their_reference_counts() {
    let samples = lines("token-samples.jsonl");
    for (tokenizer, field) in [(Tokenizer::To46, "tokens_to_4_6"), (Tokenizer::From47, "tokens_from_4_7")] {
        let pair = |sample: &Value| {
            (tokens::text(tokenizer, sample["text"].as_str().unwrap()), sample[field].as_u64().unwrap())
        };
        assert_close(samples.iter().map(pair), 0.025, 0.06);
    }
}

#[test]
#[ignore = "needs shared/"]
fn requests_are_close_to_their_recorded_usage() {
    let (book, exchanges) = (PriceBook::built_in(), lines("traffic/exchanges.jsonl"));
    let mut seen = std::collections::HashSet::new();
    // The size of a linked image or document is only guessed; docs/method/tokens.md gives that error.
    let is_usable = |one: &&Value| {
        let request = one["request"].to_string();
        one["passes"] == 1 && one["request"].is_object() && !request.contains(r#""type":"url""#) && seen.insert(request)
    };
    let usable: Vec<&Value> = exchanges.iter().filter(is_usable).collect();
    for tokenizer in [Tokenizer::To46, Tokenizer::From47] {
        let own = usable.iter().filter(|one| book.tokenizer(one["request"]["model"].as_str().unwrap()) == tokenizer);
        let prompt = |one: &Value| Usage::deserialize(&one["response"]["usage"]).unwrap().prompt();
        assert_close(own.map(|one| (tokens::request(&book, &one["request"]), prompt(one))), 0.04, 0.10);
    }
}
