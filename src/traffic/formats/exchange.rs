//! One answered request, and which container it used.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use memchr::memmem::Finder;
use serde_json::Value;

use super::body;
use super::json::Node;
use super::timing::Timed;
use crate::api::{self, Block, Message};
use crate::cost::meter::{self, RequestFacts, RequestUse};
use crate::record::Timing;

/// A request that ended in a whole message.
#[derive(Debug)]
pub struct Exchange<'a> {
    /// The request's body as the recording has it, still encoded.
    request: Option<&'a [u8]>,
    started_us: Option<i64>,
    pub response: Message,
    pub used: RequestUse,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(request: Option<&'a [u8]>, response: Message) -> Self {
        static UPLOAD: LazyLock<Finder> = LazyLock::new(|| Finder::new("container_upload"));
        let used = meter::request(&RequestFacts::default(), &response, None);
        let mut exchange = Self { request, started_us: None, response, used };
        // Most requests cannot change their bill, and are never parsed.
        let matters = exchange.used.container.is_some()
            || exchange.response.model.is_empty()
            || request.is_some_and(|request| UPLOAD.find(request).is_some());
        if let Some(facts) = matters.then(|| facts(&exchange.request()?)).flatten() {
            exchange.used = meter::request(&facts, &exchange.response, None);
        }
        exchange
    }

    pub(super) fn batched(mut self) -> Self {
        self.used.batch = true;
        self
    }

    pub(super) fn timed(mut self, timed: Option<Timed>) -> Self {
        self.used.timing = timed.map(|timed| Timing { duration_us: timed.duration_us, ..Timing::default() });
        self.started_us = timed.and_then(|timed| timed.start_us);
        self
    }

    /// The request's JSON, if it was recorded.
    pub fn request(&self) -> Option<Cow<'a, [u8]>> {
        match self.request? {
            plain @ [b'{', ..] => Some(plain.into()),
            encoded => body::decode(&Node::whole(encoded).ok()?).ok(),
        }
    }
}

fn facts(request: &[u8]) -> Option<RequestFacts> {
    let request = Node::whole(request).ok()?;
    let listed = |key| request.get(key).into_iter().flat_map(Node::items).flatten();
    let kind = |node: &Node| node.get("type").and_then(Node::string).unwrap_or_default().into_owned();
    let mut blocks = listed("messages").filter_map(|message| Some(message.get("content")?.items().flatten())).flatten();
    let container = request.get("container").and_then(Node::parse::<Value>).unwrap_or_default();
    Some(RequestFacts {
        model: request.get("model").and_then(Node::parse),
        container: container.get("id").unwrap_or(&container).as_str().map(str::to_owned),
        has_files: blocks.any(|block| kind(&block) == "container_upload"),
        has_filtering_web_tool: listed("tools").any(|tool| api::is_filtering_web_tool(&kind(&tool))),
    })
}

/// A name that no other container has.
pub(super) fn fresh_name() -> String {
    static NAMED: AtomicU64 = AtomicU64::new(0);
    format!("unnamed {}", NAMED.fetch_add(1, Ordering::Relaxed))
}

/// Gives the containers of one file a name and a clock each.
#[derive(Default)]
pub(super) struct Containers {
    /// The container of each script that has not ended.
    running: HashMap<String, String>,
    /// Placeholders that a recorder put for ids mean nothing outside their file.
    renamed: HashMap<String, String>,
    clocks: HashMap<String, Clock>,
}

struct Clock {
    /// When the container's first request began, if that is known.
    origin_us: Option<i64>,
    last_end_us: u64,
}

impl Containers {
    /// Where every clock starts, which leaves room for records that are out of order.
    const START_US: u64 = 1 << 60;

    pub fn place(&mut self, exchange: &mut Exchange) {
        let Some(id) = &mut exchange.used.container else { return };
        let blocks = &exchange.response.content;
        if id.is_empty() {
            let mut scripts = blocks.iter().filter_map(|block| block.script().or(block.tool_use_id()));
            *id = scripts.find_map(|script| self.running.get(script)).cloned().unwrap_or_else(fresh_name);
        } else if id.to_ascii_lowercase().contains("redacted") {
            *id = self.renamed.entry(id.clone()).or_insert_with(fresh_name).clone();
        }
        for block in blocks {
            if let Some(script) = block.script().or(block.starts_code().then(|| block.id())) {
                self.running.insert(script.to_owned(), id.clone());
            } else if let Some(script) = Some(block).filter(|block| block.ends_code()).and_then(Block::tool_use_id) {
                self.running.remove(script);
            }
        }
        let Some(timing) = &mut exchange.used.timing else { return };
        let new = Clock { origin_us: exchange.started_us, last_end_us: Self::START_US };
        let clock = self.clocks.entry(id.clone()).or_insert(new);
        // With no time of day, a request is taken to follow the one before it at once.
        let elapsed = exchange.started_us.zip(clock.origin_us).map(|(start, origin)| start - origin);
        timing.start_us = elapsed.map_or(clock.last_end_us, |elapsed| Self::START_US.saturating_add_signed(elapsed));
        clock.last_end_us = timing.end_us();
    }
}
