//! LangSmith's runs, from `wrap_anthropic`, `wrap_openai` or from LangChain.

use serde_json::{Map, Value};

use crate::api::{Message, Usage};
use crate::traffic::decode::chat::{self, InclusiveCounts};
use crate::traffic::decode::json::Node;
use crate::traffic::decode::{openai, time};
use crate::traffic::format::{Format, Output, Wanted};
use crate::traffic::found::{Exchange, Found, Reliability, Skipped};

pub struct LangSmith;

impl Format for LangSmith {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let Some(kind) = record.text_of("run_type") else { return false };
        out.name("LangSmith");
        // A run of any other type repeats its children's usage, or has none.
        if kind == "llm" {
            read_request(record, out);
        }
        for child in record.list("child_runs") {
            self.take(&child, out);
        }
        true
    }
}

fn read_request(run: &Node, out: &mut Output) {
    let metadata: Value = run.get("extra").and_then(|extra| extra.field("metadata")).unwrap_or_default();
    let outputs: Value = run.field("outputs").unwrap_or_default();
    let reply = outputs.pointer("/generations/0/0/message").unwrap_or(&outputs);
    let reply = reply.get("kwargs").unwrap_or(reply);
    let about = reply.get("response_metadata").unwrap_or(reply);
    let model = about["model"].as_str().or(metadata["ls_model_name"].as_str()).unwrap_or_default();
    if let Some(why) = Skipped::of_provider(metadata["ls_provider"].as_str().unwrap_or_default(), model) {
        return out.found(Found::Skipped(why));
    }
    let (started_us, duration_us) = time::span(run, "start_time", "end_time");
    let reported = if openai::is_model(model) {
        openai::usage(about.get("token_usage").unwrap_or(&about["usage"]), about)
    } else {
        serde_json::from_value(about["usage"].clone()).unwrap_or_default()
    };
    let by_library = || {
        let counted = usage(&reply["usage_metadata"]).or_else(|| usage(&metadata["usage_metadata"]))?;
        Some(Usage { service_tier: about["service_tier"].as_str().map(str::to_owned), ..counted })
    };
    let Some(usage) = Some(reported).filter(|it| it.output_tokens.is_some()).or_else(by_library) else {
        return out.found(Found::Failed { may_be_billed: run.get("error").is_none(), started_us });
    };
    let id = about["id"].as_str().map(str::to_owned).or_else(|| run.field("id")).unwrap_or_default();
    let content = chat::content(reply.pointer("/choices/0/message").unwrap_or(reply));
    let message = Message { id, model: model.to_owned(), content, usage, ..Message::default() };
    let request = if out.wanted == Wanted::Content { request(run) } else { None };
    out.exchange(Exchange::rebuilt(request, message, Reliability::Exact).timed(started_us, duration_us));
}

fn usage(logged: &Value) -> Option<Usage> {
    let detail = |key: &str| logged["input_token_details"][key].as_u64().unwrap_or(0);
    let cache_write_1h = detail("ephemeral_1h_input_tokens");
    let counts = InclusiveCounts {
        prompt: logged["input_tokens"].as_u64()?,
        // On a tier of OpenAI's, the key starts with its name.
        cache_read: detail("cache_read").max(detail("priority_cache_read")).max(detail("flex_cache_read")),
        cache_write: detail("cache_creation").max(detail("ephemeral_5m_input_tokens").saturating_add(cache_write_1h)),
        cache_write_1h,
        output: logged["output_tokens"].as_u64()?,
    };
    Some(counts.usage())
}

fn request(run: &Node) -> Option<Vec<u8>> {
    let mut body: Map<String, Value> =
        run.get("extra").and_then(|extra| extra.field("invocation_params")).unwrap_or_default();
    body.extend(run.field::<Map<String, Value>>("inputs")?);
    chat::request(body)
}
