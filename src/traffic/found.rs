//! What a log holds, whatever its format.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::decode::json::Node;
use super::decode::{body, openai};
use crate::api::{self, Block, Message};
use crate::cost::meter::{self, RequestFacts, RequestUse};
use crate::record::{Timing, Trial};

/// Something that a log holds.
#[derive(Clone, Copy, Debug)]
pub enum Found<'a> {
    Exchange(&'a Exchange<'a>),
    /// A trial of one of callcost's own fixtures.
    Trial(&'a Trial),
    /// A Messages request that ended in no whole message.
    Failed {
        may_be_billed: bool,
        started_us: Option<i64>,
    },
    Skipped(Skipped),
}

/// Why a record is in no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skipped {
    /// Another provider or endpoint, or no traffic at all.
    Other,
    /// A trace of Bedrock or Vertex AI, where each tracer counts tokens in a way of its own.
    Cloud,
    /// Fetching a batch's results, which may be done many times.
    BatchDownload,
    /// A gateway answered it from its own cache, so the API never saw it.
    GatewayCache,
}

impl Skipped {
    /// Why a traced request to this provider and model is not counted, if it is not.
    pub(super) fn of_provider(provider: &str, model: &str) -> Option<Self> {
        let provider = provider.to_ascii_lowercase();
        if !model.contains("claude") && !provider.starts_with("anthropic") && !openai::is_model(model) {
            return Some(Self::Other);
        }
        ["bedrock", "aws", "vertex", "gcp"].iter().any(|cloud| provider.contains(cloud)).then_some(Self::Cloud)
    }
}

/// How far a request's token counts can be trusted. Of two records of one request, the later in this list counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliability {
    /// They were logged when the response began, so its output is far too low.
    Floor,
    /// They are its share of the totals of a whole run.
    Apportioned,
    /// A program that made the request kept them in its own way.
    Logged,
    /// They are as the API reported them.
    Exact,
}

/// A request that ended in a whole message.
#[derive(Debug)]
pub struct Exchange<'a> {
    /// The request's body as the recording has it, still encoded.
    request: Option<Cow<'a, [u8]>>,
    /// In microseconds since 1970.
    pub started_us: Option<i64>,
    /// Tells it from other requests. `None` if the response has no id, or a recorder's placeholder for one.
    pub id: Option<NonZeroU64>,
    pub response: Message,
    pub used: RequestUse,
    pub reliability: Reliability,
    /// The log left out the response's content, so its passes and calls are unknown.
    pub is_usage_only: bool,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(request: Option<&'a [u8]>, response: Message) -> Self {
        let used = meter::request(&RequestFacts::default(), &response, None);
        let (id, reliability) = (identify(&response.id, &response.content), Reliability::Exact);
        let mut exchange = Self {
            request: request.map(Cow::Borrowed),
            started_us: None,
            id,
            response,
            used,
            reliability,
            is_usage_only: false,
        };
        // Most requests cannot change their bill, and are never parsed.
        let container = exchange.used.container.as_deref();
        let matters = container.is_some_and(|id| id.is_empty() || request.is_some_and(may_offer_web_tools))
            || exchange.used.region.as_deref() == Some(meter::UNRECORDED_REGION)
            || exchange.response.model.is_empty()
            || request.is_some_and(may_upload);
        if let Some(facts) = matters.then(|| facts(&exchange.request()?)).flatten() {
            exchange.used = meter::request(&facts, &exchange.response, None);
        }
        exchange
    }

    /// An exchange that was rebuilt from a program's own record of it, in which the id alone tells the response.
    pub(super) fn rebuilt(request: Option<Vec<u8>>, response: Message, reliability: Reliability) -> Self {
        let id = identify(&response.id, &[]);
        let is_usage_only = response.content.is_empty();
        Self { request: request.map(Cow::Owned), id, reliability, is_usage_only, ..Self::new(None, response) }
    }

    /// Adds when it began, in microseconds since 1970, and how long it took.
    pub(super) fn timed(mut self, started_us: Option<i64>, duration_us: Option<f64>) -> Self {
        /// A longer request is a mistake in the log: the API gives up after an hour.
        const LONGEST_US: f64 = 86_400e6;
        // Recorders write 0 or -1 for a time that they did not take.
        let duration_us = duration_us.filter(|micros| (1.0..LONGEST_US).contains(micros));
        self.used.timing = duration_us.map(|micros| Timing { duration_us: micros.round() as u64, ..Timing::default() });
        self.started_us = started_us;
        self
    }

    /// What a count of usage needs of it. The response's blocks stay only if they may tell which container it used.
    pub(super) fn without_content(mut self) -> Exchange<'static> {
        if self.used.container.is_none() {
            self.response.content = Vec::new();
        }
        let Self { started_us, id, response, used, reliability, is_usage_only, .. } = self;
        Exchange { request: None, started_us, id, response, used, reliability, is_usage_only }
    }

    /// The request's JSON, if it was recorded.
    pub fn request(&self) -> Option<Cow<'_, [u8]>> {
        match self.request.as_deref()? {
            plain @ [b'{', ..] => Some(plain.into()),
            encoded => body::decode(&Node::whole(encoded).ok()?).ok(),
        }
    }
}

/// Whether a recorder has put a placeholder for this id, which then means nothing outside its file.
pub(super) fn is_placeholder(id: &str) -> bool {
    id.as_bytes().windows(8).any(|word| word.eq_ignore_ascii_case(b"redacted"))
}

fn identify(id: &str, content: &[Block]) -> Option<NonZeroU64> {
    /// The API's ids are longer. A shorter one was typed by hand, and may be on any number of responses.
    const SHORTEST: usize = 16;
    if id.is_empty() || is_placeholder(id) {
        return None;
    }
    let mut digest = xxh3_64(id.as_bytes());
    if id.len() < SHORTEST {
        for block in content {
            digest = xxh3_64_with_seed(block.json().as_bytes(), digest);
        }
    }
    NonZeroU64::new(digest)
}

/// Only a body that is plain JSON can be searched as it is.
fn may_offer_web_tools(request: &[u8]) -> bool {
    static WEB_TOOL: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"web_"));
    !request.starts_with(b"{") || WEB_TOOL.find(request).is_some()
}

/// Rules out an upload without reading a history block by block.
fn may_upload(request: &[u8]) -> bool {
    static UPLOAD: LazyLock<Finder> = LazyLock::new(|| Finder::new("container_upload"));
    UPLOAD.find(request).is_some()
}

fn facts(body: &[u8]) -> Option<RequestFacts> {
    let request = Node::whole(body).ok()?;
    let listed = |key| request.get(key).into_iter().flat_map(Node::items).flatten();
    let kind = |node: &Node| node.get("type").and_then(Node::string).unwrap_or_default().into_owned();
    let mut blocks = listed("messages").filter_map(|message| Some(message.get("content")?.items().flatten())).flatten();
    let container = request.get("container").and_then(Node::parse::<Value>).unwrap_or_default();
    Some(RequestFacts {
        model: request.get("model").and_then(Node::parse),
        container: container.get("id").unwrap_or(&container).as_str().map(str::to_owned),
        has_files: may_upload(body) && blocks.any(|block| kind(&block) == "container_upload"),
        has_filtering_web_tool: listed("tools").any(|tool| api::is_filtering_web_tool(&kind(&tool))),
    })
}
