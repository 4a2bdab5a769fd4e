//! Fits the parts that the API adds to the usage of recorded exchanges.

use std::collections::{BTreeSet, HashSet};

use callcost::PriceBook;
use callcost::internals::api::Usage;
use callcost::internals::cost::tokens::{Part, Prompt, Weights};
use serde::Deserialize;
use serde_json::Value;

use crate::errors::Errors;
use crate::solve::{Row, Solver};

const SOLVER: Solver = Solver { stiffness: 1e-11, outlier: 0.005 };

/// How much longer English is on the newer tokenizer, and so a hidden prompt that only the older one was seen with.
const ENGLISH_GROWTH: f64 = 1.42;

/// Sizes that recordings do not have to show, on the older tokenizer and on the newer.
const PRIORS: [(Part, [f64; 2]); 4] = [
    // Anthropic's pricing page.
    (Part::Bash, [244.0, 325.0]),
    (Part::TextEditor, [745.0, 974.0]),
    // Assumed, since a link says nothing of size: an image of 800 by 600, and a PDF of one page.
    (Part::LinkedImage, [640.0, 640.0]),
    (Part::LinkedDocument, [1600.0, 1600.0]),
];

pub struct Observation {
    repository: String,
    kind: &'static str,
    generation: usize,
    row: Row,
}

/// The distinct prompts and replies whose size was reported.
pub fn observe(exchanges: &[Value], weights: &[Weights; 2]) -> Vec<Observation> {
    let book = PriceBook::built_in();
    let mut seen = HashSet::new();
    let mut observations = Vec::new();
    for exchange in exchanges.iter().filter(|exchange| is_intact(exchange)) {
        let source = exchange["source"].as_str().unwrap_or_default();
        let tokenizer = book.tokenizer(exchange["request"]["model"].as_str().unwrap_or_default());
        let generation = usize::from(tokenizer != weights[0].tokenizer);
        let mut prompts = [Prompt::new(&weights[generation]), Prompt::new(&weights[generation])];
        prompts[0].request(&book, &exchange["request"]);
        prompts[1].reply(&exchange["response"]["content"]);
        for (prompt, actual) in prompts.iter().zip([first_prompt(exchange), visible_output(exchange)]) {
            let Some(actual) = actual.filter(|actual| *actual > 0) else { continue };
            if seen.insert((generation, prompt.parts, prompt.known.to_bits(), actual)) {
                let repository = source.split('/').next().unwrap_or_default().to_owned();
                let (kind, row) = (kind(prompt, exchange), Row::new(&prompt.parts, prompt.known, actual));
                observations.push(Observation { repository, kind, generation, row });
            }
        }
    }
    observations
}

fn is_intact(exchange: &Value) -> bool {
    let is_edited = exchange["tags"].as_array().is_some_and(|tags| tags.contains(&"suspect_edited".into()));
    // One project overwrote the encrypted fields, whose length is all that tells their tokens.
    let request = exchange["request"].to_string();
    let is_blanked =
        ["signature_REDACTED", "content_REDACTED", "thinking_REDACTED"].iter().any(|mark| request.contains(mark));
    exchange["status"] == 200 && exchange["request"].is_object() && !is_edited && !is_blanked
}

/// Usage is a sum over passes, so a response of several tells its first prompt only if it lists or streams it.
fn first_prompt(exchange: &Value) -> Option<u64> {
    let response = &exchange["response"];
    let usage = match exchange["passes"].as_u64() {
        None => response,
        Some(1) => &response["usage"],
        Some(_) => response["usage"]["iterations"].get(0).unwrap_or(&exchange["stream"]["start_usage"]),
    };
    Some(Usage::deserialize(usage).ok()?.prompt())
}

/// The output of a response that shows all that the model wrote.
fn visible_output(exchange: &Value) -> Option<u64> {
    let response = &exchange["response"];
    let is_plain =
        |block: &Value| block["type"] == "tool_use" || block["type"] == "text" && block["citations"].is_null();
    let is_whole = response["stop_reason"] == "end_turn" || response["stop_reason"] == "tool_use";
    let is_free = exchange["request"]["tool_choice"]["type"].as_str().is_none_or(|choice| choice == "auto");
    let is_visible = is_whole && is_free && response["content"].as_array()?.iter().all(is_plain);
    response["usage"]["output_tokens"].as_u64().filter(|_| is_visible && exchange["passes"] == 1)
}

/// Names an observation after the hardest thing in it.
fn kind(prompt: &Prompt, exchange: &Value) -> &'static str {
    use Part::*;
    let has = |parts: &[Part]| parts.iter().any(|part| prompt.parts[*part as usize] > 0);
    match () {
        () if has(&[Reply]) && has(&[Call, ParallelCall]) => "reply: tool calls",
        () if has(&[Reply]) => "reply: text",
        () if has(&[LinkedImage, LinkedDocument, RemoteTools]) => UNSEEN,
        () if has(&[Image, PdfPage, Document]) => "request: images and documents",
        () if has(&[ServerResult]) => "request: server tool results",
        () if exchange["request"]["messages"].to_string().contains(r#""signature":"#) => "request: thinking blocks",
        () if has(&[CodeExecution, FirstCodeExecution]) => "request: code execution",
        () if has(&[WebSearch, WebFetch, Bash, TextEditor, Memory, Advisor, Deferred]) => {
            "request: other built-in tools"
        }
        () if has(&[Call, ParallelCall]) => "request: calls and results",
        () if has(&[Definition]) => "request: tool definitions",
        () => "request: text",
    }
}

const UNSEEN: &str = "request: content held elsewhere";

/// The weights of each generation. What the newer was never seen with follows from the older.
pub fn fit<'a>(observations: impl Iterator<Item = &'a Observation> + Clone) -> [Vec<f64>; 2] {
    let solve = |generation: usize, mut prior: Vec<f64>| {
        for (part, sizes) in PRIORS.iter() {
            prior[*part as usize] = sizes[generation];
        }
        let own = observations.clone().filter(|one| one.generation == generation && one.kind != UNSEEN);
        SOLVER.fit(&own.map(|observation| &observation.row).collect::<Vec<_>>(), &prior)
    };
    let old = solve(0, vec![0.0; Part::ALL.len()]);
    let growth = |part| if (Part::CodeExecution..=Part::EncryptedByte).contains(part) { ENGLISH_GROWTH } else { 1.0 };
    let new = solve(1, Part::ALL.iter().zip(&old).map(|(part, size)| size * growth(part)).collect());
    [old, new]
}

/// Prints each kind's error under fits that saw nothing from the same repository.
pub fn validate(observations: &[Observation]) {
    let mut errors = Errors::default();
    for repository in observations.iter().map(|observation| &observation.repository).collect::<BTreeSet<_>>() {
        let weights = fit(observations.iter().filter(|observation| observation.repository != *repository));
        for Observation { kind, generation, row, .. } in observations.iter().filter(|one| one.repository == *repository)
        {
            let error = row.error(&weights[*generation]);
            errors.add(kind, *generation, error);
            if kind.starts_with("request") {
                errors.add("all requests", *generation, error);
                if *kind != UNSEEN {
                    errors.add("all requests that hold their content", *generation, error);
                }
            }
        }
    }
    errors.print("Exchange, its repository left out");
}
