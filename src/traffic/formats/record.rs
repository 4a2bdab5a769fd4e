//! Tells what one JSON value is: a cassette, an exchange, a response or an event.

use std::borrow::Cow;

use super::body::{self, TooLarge};
use super::events::{self, Events};
use super::json::Node;
use super::{Exchange, Found, Skipped, timing};
use crate::api::Message;

/// The fields under which recorders list exchanges.
const LISTS: [&str; 5] = ["interactions", "http_interactions", "entries", "exchanges", "records"];

/// One thing that a value held.
pub enum Part<'a> {
    Found(Found<'a>),
    /// An event of a stream that goes on in the next records.
    Event(&'a [u8]),
    /// Messages traffic that cannot be counted, and why.
    Damage(String),
    /// The name of the format that the value is in.
    Format(&'static str),
}

/// Hands over the parts of a file's or a line's value.
pub fn read<'a>(node: &Node<'a>, emit: &mut dyn FnMut(Part<'a>)) -> Result<(), TooLarge> {
    let outer = node.get("log").unwrap_or(node);
    let list = Some(node).into_iter().chain(LISTS.iter().filter_map(|key| outer.get(key))).find(|list| list.is_list());
    if let Some(list) = list {
        let mut items = list.items().peekable();
        if items.peek().is_none() && !node.is_list() {
            emit(Part::Format("empty cassette"));
        }
        return items.try_for_each(|item| match item {
            Ok(item) => read_one(&item, name_cassette(node, &item), emit),
            Err(flaw) => {
                emit(Part::Damage(flaw.to_string()));
                Ok(())
            }
        });
    }
    let (Some(requests), Some(responses)) = (node.get("requests"), node.get("responses")) else {
        return read_one(node, None, emit);
    };
    let mut requests = requests.items().flatten();
    for response in responses.items().flatten() {
        emit(Part::Format("vcrpy"));
        Pair { outer: node, request: requests.next().as_ref(), response: &response }.read(emit)?;
    }
    Ok(())
}

fn name_cassette(cassette: &Node, item: &Node) -> Option<&'static str> {
    let is_go = item.get("response").is_some_and(|response| response.get("code").is_some());
    let names =
        [("log", "HAR"), ("http_interactions", "VCR"), ("interactions", if is_go { "go-vcr" } else { "vcrpy" })];
    names.into_iter().find(|(key, _)| cassette.get(key).is_some()).map(|(_, name)| name)
}

fn read_one<'a>(
    node: &Node<'a>,
    cassette: Option<&'static str>,
    emit: &mut dyn FnMut(Part<'a>),
) -> Result<(), TooLarge> {
    let request = node.any(&["request", "when", "request_body"]);
    if let Some(response) = node.any(&["response", "then", "response_body"]) {
        let is_nock = node.get("scope").is_some();
        let other = if is_nock { "nock" } else { node.get("then").map_or("exchanges", |_| "httpmock") };
        emit(Part::Format(cassette.unwrap_or(other)));
        return Pair { outer: node, request: request.or(is_nock.then_some(node)), response }.read(emit);
    }
    if let (Some(result), Some(_)) = (node.get("result"), node.get("custom_id")) {
        emit(Part::Format("batch results"));
        emit(match result.get("message").map(|message| parse_message(message.text)) {
            Some(Ok(message)) => Part::Found(Found::Exchange(Exchange::new(None, message).batched().into())),
            Some(Err(reason)) => Part::Damage(reason),
            None => Part::Found(Found::Failed { may_be_billed: false }),
        });
    } else if events::is_event(node) {
        emit(Part::Format("events"));
        emit(Part::Event(node.text));
    } else if is_message(node) {
        emit(Part::Format("responses"));
        emit(answered(parse_message(node.text).map(|message| Exchange::new(None, message))));
    } else if request.is_some() && (cassette.is_some() || node.get("error").is_some()) {
        emit(Part::Format(cassette.unwrap_or("exchanges")));
        return Pair { outer: node, request, response: node }.read(emit);
    } else {
        emit(Part::Found(Found::Skipped(Skipped::Other)));
    }
    Ok(())
}

fn answered(exchange: Result<Exchange, String>) -> Part {
    exchange.map_or_else(Part::Damage, |exchange| Part::Found(Found::Exchange(exchange.into())))
}

/// Other APIs have a `message` type and a `usage` too, but not with these beside them.
fn is_message(node: &Node) -> bool {
    let has = |key| node.get(key).is_some();
    match node.get("type") {
        Some(kind) => kind.text == b"\"message\"" && (has("usage") || has("stop_reason")),
        None => has("usage") && node.get("content").is_some_and(Node::is_list),
    }
}

fn parse_message(json: &[u8]) -> Result<Message, String> {
    let message: Message = serde_json::from_slice(json).map_err(|error| {
        let error = error.to_string();
        format!("the response is not a whole message: {}", error.split(" at line ").next().unwrap_or_default())
    })?;
    with_usage(message)
}

/// A message whose counts were removed must not pass for a free one.
pub fn with_usage(message: Message) -> Result<Message, String> {
    match message.usage.input_tokens.and(message.usage.output_tokens) {
        Some(_) => Ok(message),
        None => Err("the response's usage lacks `input_tokens` or `output_tokens`".to_owned()),
    }
}

/// A request and its response, in the record that holds them.
struct Pair<'n, 'a> {
    outer: &'n Node<'a>,
    request: Option<&'n Node<'a>>,
    response: &'n Node<'a>,
}

/// What a request's method and address say.
#[derive(PartialEq)]
enum Route {
    Messages,
    /// A gateway may have any path, so the response's shape decides.
    Unknown,
    Elsewhere(Skipped),
}

impl<'a> Pair<'_, 'a> {
    fn read(&self, emit: &mut dyn FnMut(Part<'a>)) -> Result<(), TooLarge> {
        let route = self.route();
        if let Route::Elsewhere(skipped) = route {
            emit(Part::Found(Found::Skipped(skipped)));
            return Ok(());
        }
        let payload = body::unwrap(self.response);
        let refused = self.status().is_some_and(|status| !(200..300).contains(&status));
        let (outcomes, streamed) = match refused {
            true => (Vec::new(), false),
            false if is_message(payload) => (vec![events::Outcome::of(parse_message(payload.text))], false),
            false => outcomes(&body::decode(payload)?),
        };
        if outcomes.is_empty() {
            emit(self.without_message(route, refused, payload));
        }
        for outcome in outcomes {
            emit(outcome.into_part(|message| {
                let request = self.request.map(|request| body::unwrap(request).text);
                Exchange::new(request, message).timed(timing::read(self.outer, self.response, streamed))
            }));
        }
        Ok(())
    }

    fn without_message(&self, route: Route, refused: bool, payload: &Node) -> Part<'a> {
        let is_api_error = payload.get("type").is_some_and(|kind| kind.text == b"\"error\"");
        let failed = refused || is_api_error || payload.get("error").is_some();
        let model = || self.request.and_then(|request| body::unwrap(request).get("model")?.string());
        let has_address = self.text(&["uri", "url", "path", "endpoint"]).is_some();
        let is_ours = route == Route::Messages
            || (!has_address && (is_api_error || model().is_some_and(|model| model.starts_with("claude"))));
        match (is_ours, failed) {
            // A browser writes status 0 for a request that it gave up on, and the API still bills those.
            (true, true) => Part::Found(Found::Failed { may_be_billed: self.status() == Some(0) }),
            // Without an address, a Claude model may also have been counted, or called in another API's format.
            (true, false) if route == Route::Messages || !payload.is_object() || payload.get("role").is_some() => {
                Part::Damage("a Messages request succeeded, but its response is missing or unreadable".to_owned())
            }
            _ => Part::Found(Found::Skipped(Skipped::Other)),
        }
    }

    fn text(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        self.request.into_iter().chain([self.outer]).find_map(|node| node.any(keys)?.string())
    }

    fn route(&self) -> Route {
        let url = self.text(&["uri", "url", "path", "endpoint"]).unwrap_or_default();
        let path = url.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let is_post = self.text(&["method"]).is_none_or(|method| method.to_ascii_lowercase().ends_with("post"));
        let on_cloud =
            path.contains("/publishers/anthropic/") || (path.contains("/model/") && path.contains("anthropic."));
        match path {
            _ if on_cloud => Route::Elsewhere(Skipped::Cloud),
            _ if path.contains("/messages/batches/") && path.ends_with("/results") => {
                Route::Elsewhere(Skipped::BatchDownload)
            }
            _ if !is_post || path.ends_with("count_tokens") => Route::Elsewhere(Skipped::Other),
            _ if path.ends_with("v1/messages") => Route::Messages,
            _ => Route::Unknown,
        }
    }

    fn status(&self) -> Option<u16> {
        let fields = ["code", "status_code", "statusCode", "status"];
        let status = self.response.any(&fields).or_else(|| self.outer.any(&fields[1..]))?;
        let code = status.any(&fields).unwrap_or(status);
        code.parse().or_else(|| code.string()?.split(' ').next()?.parse().ok())
    }
}

/// The messages in a decoded body, and whether it is a stream.
fn outcomes(body: &[u8]) -> (Vec<events::Outcome>, bool) {
    if body::is_event_stream(body) {
        return (Events::of_stream(body), true);
    }
    match Node::whole(body) {
        Ok(node) if is_message(&node) => (vec![events::Outcome::of(parse_message(body))], false),
        Ok(node) if node.is_list() => (Events::of_list(node.items().flatten().map(|event| event.text)), true),
        Ok(_) => (Vec::new(), false),
        Err(_) => (Events::of_list(body.split(|byte| *byte == b'\n')), true),
    }
}
