//! Recorded HTTP exchanges: cassettes, HAR files, and logs of `{request, response}`.

use std::borrow::Cow;

use jiff::SignedDuration;

use crate::traffic::decode::json::Node;
use crate::traffic::decode::message::Attempt;
use crate::traffic::decode::route::{Api, Route};
use crate::traffic::decode::stream::Events;
use crate::traffic::decode::{body, openai, response, time};
use crate::traffic::format::{Format, Output};
use crate::traffic::found::{Exchange, Found, Skipped};

pub struct Exchanges;

impl Format for Exchanges {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let har = record.get("log").and_then(|log| log.get("entries"));
        if let Some(list) = har.or(record.any(&["interactions", "http_interactions"])).filter(|list| list.is_list()) {
            for item in list.items() {
                match item {
                    Ok(item) if take_one(&item, Some(name_cassette(record, &item)), out) => {}
                    Ok(_) => out.found(Found::Skipped(Skipped::Other)),
                    Err(flaw) => out.damage(flaw),
                }
            }
            out.name("empty cassette");
        } else if let (Some(requests), Some(responses)) = (record.get("requests"), record.get("responses")) {
            let mut requests = requests.items().flatten();
            for response in responses.items().flatten() {
                out.name("vcrpy");
                Pair { outer: record, request: requests.next().as_ref(), response: &response }.read(out);
            }
        } else {
            return take_one(record, None, out);
        }
        true
    }
}

fn name_cassette(cassette: &Node, item: &Node) -> &'static str {
    if cassette.get("log").is_some() {
        "HAR"
    } else if cassette.get("http_interactions").is_some() {
        "VCR"
    } else if item.get("response").is_some_and(|response| response.get("code").is_some()) {
        "go-vcr"
    } else {
        "vcrpy"
    }
}

fn take_one(record: &Node, cassette: Option<&'static str>, out: &mut Output) -> bool {
    // An event of OpenAI's streams has a `response` too.
    if openai::is_event(record) {
        return false;
    }
    let request = record.any(&["request", "when", "request_body"]);
    let is_unanswered = request.is_some() && (cassette.is_some() || record.get("error").is_some());
    let Some(response) = record.any(&["response", "then", "response_body"]).or(is_unanswered.then_some(record)) else {
        return false;
    };
    let is_nock = record.get("scope").is_some();
    out.name(cassette.unwrap_or(if is_nock { "nock" } else { record.get("then").map_or("exchanges", |_| "httpmock") }));
    Pair { outer: record, request: request.or(is_nock.then_some(record)), response }.read(out);
    true
}

/// A request and its response, in the record that holds them.
struct Pair<'n, 'a> {
    outer: &'n Node<'a>,
    request: Option<&'n Node<'a>>,
    response: &'n Node<'a>,
}

impl<'a> Pair<'_, 'a> {
    fn read(&self, out: &mut Output) {
        let route = self.route();
        match route.api {
            Api::BatchResults => return out.found(Found::Skipped(Skipped::BatchDownload)),
            Api::Elsewhere => return out.found(Found::Skipped(Skipped::Other)),
            Api::Messages | Api::Other | Api::Unknown => {}
        }
        let payload = body::unwrap(self.response);
        let refused = self.status().is_some_and(|status| !(200..300).contains(&status));
        let (attempts, streamed) = if refused {
            (Vec::new(), false)
        } else if let Some(attempt) = response::whole(payload) {
            (vec![attempt], false)
        } else {
            match body::decode(payload) {
                Ok(body) => attempts(&body),
                Err(too_large) => return out.damage(too_large),
            }
        };
        if attempts.is_empty() {
            self.without_message(route.api, refused, payload, out);
        }
        let request = self.request.map(|request| body::unwrap(request).text);
        let (started_us, duration_us) = self.time(streamed);
        // A line of an OpenAI batch's output does not name the batch tier in its response.
        let is_batch = self.outer.text_of("id").is_some_and(|id| id.starts_with("batch_req_"));
        for mut attempt in attempts {
            if is_batch && let Attempt::Answered(message) = &mut attempt {
                message.usage.service_tier = Some("batch".to_owned());
            }
            match route.complete(attempt) {
                Attempt::Failed { may_be_billed } => out.found(Found::Failed { may_be_billed, started_us }),
                other => out.attempt(other, |message| Exchange::new(request, message).timed(started_us, duration_us)),
            }
        }
    }

    /// When it began, and how long it took, in microseconds.
    fn time(&self, streamed: bool) -> (Option<i64>, Option<f64>) {
        let own = self.outer.get("timing").unwrap_or(self.outer);
        let har_time = self.outer.get("startedDateTime").and(self.outer.get("time"));
        let millis = har_time.or(own.any(&["duration_ms", "latency_ms", "elapsed_ms"])).and_then(Node::parse::<f64>);
        // Go writes `1m2.5s`. A bare number has no unit, and is left unknown.
        let by_go = || self.response.get("duration")?.string()?.parse::<SignedDuration>().ok();
        let micros = millis.map(|millis| millis * 1e3).or_else(|| Some(by_go()?.as_secs_f64() * 1e6));

        let written = own.any(&["startedDateTime", "started_at", "timestamp", "recorded_at"]).and_then(time::instant);
        // Headers are sent before a stream, and after any other response has been made.
        let before_headers = if streamed { 0 } else { micros.unwrap_or(0.0) as i64 };
        let by_header = || {
            let headers = Node::whole(self.response.get("headers")?.text).ok()?;
            let date = headers.any(&["Date", "date"])?;
            Some(time::instant(date.items().flatten().next().as_ref().unwrap_or(date))?.saturating_sub(before_headers))
        };
        (written.or_else(by_header), micros)
    }

    fn without_message(&self, api: Api, refused: bool, payload: &Node, out: &mut Output) {
        let is_api_error = payload.get("type").is_some_and(|kind| kind.text == b"\"error\"");
        let failed = refused || is_api_error || payload.get("error").is_some();
        let model = || self.request.and_then(|request| body::unwrap(request).get("model")?.string());
        let has_address = self.text(&["uri", "url", "path", "endpoint"]).is_some();
        let is_known = matches!(api, Api::Messages | Api::Other);
        let is_ours =
            is_known || (!has_address && (is_api_error || model().is_some_and(|model| model.starts_with("claude"))));
        match (is_ours, failed) {
            // A browser writes status 0 for a request that it gave up on, and the API still bills those.
            (true, true) => {
                out.found(Found::Failed { may_be_billed: self.status() == Some(0), started_us: self.time(false).0 })
            }
            // Without an address, a Claude model may also have been counted, or called in another API's format.
            (true, false) if is_known || !payload.is_object() || payload.get("role").is_some() => {
                out.damage("a request succeeded, but its response is missing or unreadable");
            }
            _ => out.found(Found::Skipped(Skipped::Other)),
        }
    }

    fn text(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        self.request.into_iter().chain([self.outer]).find_map(|node| node.any(keys)?.string())
    }

    fn route(&self) -> Route {
        let url = self.text(&["uri", "url", "path", "endpoint"]).unwrap_or_default();
        let is_post = self.text(&["method"]).is_none_or(|method| method.to_ascii_lowercase().ends_with("post"));
        if url.is_empty() && is_post {
            return Route::of_model(self.request.and_then(|request| body::unwrap(request).field("modelId")));
        }
        Route::of(&url, is_post)
    }

    fn status(&self) -> Option<u16> {
        let fields = ["code", "status_code", "statusCode", "status"];
        let status = self.response.any(&fields).or_else(|| self.outer.any(&fields[1..]))?;
        let code = status.any(&fields).unwrap_or(status);
        code.parse().or_else(|| code.string()?.split(' ').next()?.parse().ok())
    }
}

/// The messages in a decoded body, and whether it is a stream.
fn attempts(body: &[u8]) -> (Vec<Attempt>, bool) {
    if let Some(attempts) = Events::of_body(body) {
        return (attempts, true);
    }
    match Node::whole(body) {
        Ok(node) if node.is_list() => (Events::of_list(node.items().flatten().map(|event| event.text)), true),
        Ok(node) => (response::whole(&node).into_iter().collect(), false),
        Err(_) => (Events::of_list(body.split(|byte| *byte == b'\n')), true),
    }
}
