//! Token estimates for both of Claude's tokenizers.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::catalog::{PriceBook, Tokenizer};

fn pick<T>(tokenizer: Tokenizer, to_4_6: T, from_4_7: T) -> T {
    if tokenizer == Tokenizer::To46 { to_4_6 } else { from_4_7 }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn only_from_code(tool: &Value) -> bool {
    let callers = list(&tool["allowed_callers"]);
    !callers.is_empty() && callers.iter().all(|caller| caller != "direct")
}

/// The tokens of a text. The first call loads a vocabulary.
pub fn text(tokenizer: Tokenizer, text: &str) -> u64 {
    (bpe_openai::cl100k_base().count(text) as f64 * pick(tokenizer, 1.15, 1.48)).round() as u64
}

/// The tokens of one entry of `tools`. `from_code` if only scripts can call it.
pub fn definition(tokenizer: Tokenizer, tool: &Value, from_code: bool) -> u64 {
    if tool["input_schema"].is_null() {
        return 0;
    }
    let shown = json!({ "description": tool["description"], "name": tool["name"], "parameters": tool["input_schema"] });
    let direct = 6 + text(tokenizer, &shown.to_string().replace("\":", "\": ").replace(",\"", ", \""));
    if from_code { direct * 93 / 100 } else { direct }
}

/// The hidden prompt that a request's tools and thinking add to every pass.
pub fn hidden(book: &PriceBook, request: &Value) -> u64 {
    let model = string(&request["model"]);
    let (tokenizer, tools) = (book.tokenizer(model), list(&request["tools"]));
    if tools.iter().any(|tool| list(&tool["allowed_callers"]).iter().any(|caller| caller != "direct")) {
        pick(tokenizer, 3100, 4100)
    } else if tools.iter().any(|tool| string(&tool["type"]).starts_with("code_execution")) {
        pick(tokenizer, 2230, 3000)
    } else if tools.is_empty() {
        0
    } else {
        book.model(model).and_then(|model| model.tool_prompt).unwrap_or(286)
    }
}

/// The tokens of a content block in a prompt, framing included. `parallel` if its message has several calls or results.
pub fn block(tokenizer: Tokenizer, block: &Value, parallel: bool) -> u64 {
    match string(&block["type"]) {
        "tool_use" | "server_tool_use" => {
            let argument = |value: &Value| 10 + text(tokenizer, value.as_str().unwrap_or(&value.to_string()));
            36 + block["input"].as_object().into_iter().flat_map(|input| input.values()).map(argument).sum::<u64>()
        }
        "tool_result" => content(tokenizer, &block["content"]) + if parallel { 33 } else { pick(tokenizer, 12, 8) },
        "code_execution_tool_result" => 17 + text(tokenizer, string(&block["content"]["stdout"])),
        kind => text(tokenizer, string(&block[kind])),
    }
}

fn content(tokenizer: Tokenizer, content: &Value) -> u64 {
    text(tokenizer, string(content)) + list(content).iter().map(|part| block(tokenizer, part, false)).sum::<u64>()
}

/// The framing of one message.
pub fn message_framing(tokenizer: Tokenizer) -> u64 {
    pick(tokenizer, 3, 3)
}

/// The prompt of a request's first pass. Calls from code, their results and unfound deferred tools are free.
pub fn request(book: &PriceBook, request: &Value) -> u64 {
    let tokenizer = book.tokenizer(string(&request["model"]));
    let mut total = 4 + hidden(book, request) + content(tokenizer, &request["system"]);
    for tool in list(&request["tools"]).iter().filter(|tool| tool["defer_loading"] != true) {
        total += definition(tokenizer, tool, only_from_code(tool));
    }
    let mut unseen = HashSet::new();
    for message in list(&request["messages"]) {
        total += message_framing(tokenizer) + text(tokenizer, string(&message["content"]));
        for part in list(&message["content"]) {
            if string(&part["caller"]["type"]).starts_with("code_execution") {
                unseen.insert(string(&part["id"]));
            } else if !unseen.contains(string(&part["tool_use_id"])) {
                total += block(tokenizer, part, false);
            }
        }
    }
    total
}
