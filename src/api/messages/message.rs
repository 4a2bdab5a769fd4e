//! A whole response, and its usage.

use serde::{Deserialize, Serialize};

use super::Block;

/// A response of `POST /v1/messages`. Absent fields stay absent, because absent is not zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Message {
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub model: String,
    pub content: Vec<Block>,
    pub stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_sequence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_details: Option<StopDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<Container>,
    #[serde(default)]
    pub usage: Usage,
    /// The prompt of the first of several passes, which only a stream's opening event tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_pass_prompt: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopDetails {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub category: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Container {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
}

/// Declares `Usage` with every field optional, and the rule for merging two of them.
macro_rules! usage {
    ($($(#[$attribute:meta])* $field:ident: $type:ty,)*) => {
        /// The `usage` object, or one entry of its `iterations`.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Usage {
            $($(#[$attribute])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }

        impl Usage {
            fn replace_present(&mut self, later: Self) {
                $(if later.$field.is_some() { self.$field = later.$field; })*
            }
        }
    };
}

usage! {
    /// An iteration's type.
    #[serde(rename = "type")]
    kind: String,
    /// An iteration's model, where it is not the response's.
    model: String,
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation: CacheCreation,
    output_tokens: u64,
    output_tokens_details: serde_json::Value,
    server_tool_use: ServerToolUse,
    service_tier: String,
    inference_geo: String,
    /// The region that the request was held to. No API reports it, so callcost adds it from the route.
    region: String,
    speed: String,
    iterations: Vec<Usage>,
}

impl Usage {
    /// A stream's counts are running totals: what is present replaces, and nothing adds.
    /// A total never falls to zero, so a gateway's zero stands for a count that it does not repeat.
    pub fn update(&mut self, mut later: Self) {
        let counts = [
            (self.input_tokens, &mut later.input_tokens),
            (self.cache_creation_input_tokens, &mut later.cache_creation_input_tokens),
            (self.cache_read_input_tokens, &mut later.cache_read_input_tokens),
            (self.output_tokens, &mut later.output_tokens),
        ];
        for (earlier, later) in counts {
            if earlier.is_some() && *later == Some(0) {
                *later = None;
            }
        }
        let is_zero = |count: Option<u64>| count.unwrap_or(0) == 0;
        later.cache_creation.take_if(|split| {
            self.cache_creation.is_some()
                && is_zero(split.ephemeral_5m_input_tokens)
                && is_zero(split.ephemeral_1h_input_tokens)
        });
        later.server_tool_use.take_if(|used| {
            self.server_tool_use.is_some() && is_zero(used.web_search_requests) && is_zero(used.web_fetch_requests)
        });
        self.replace_present(later);
    }

    /// Uncached input, cache writes and cache reads together.
    pub fn prompt(&self) -> u64 {
        let classes = [self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens];
        classes.into_iter().flatten().fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CacheCreation {
    pub ephemeral_5m_input_tokens: Option<u64>,
    pub ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerToolUse {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_search_requests: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_fetch_requests: Option<u64>,
}

impl Message {
    /// Which of its blocks the API takes back. It gives empty texts, and responses of only a blank, and refuses both.
    /// A blank between other texts, as citations leave, must go back as it came.
    pub fn goes_back(&self) -> impl Fn(&Block) -> bool + use<> {
        let has_words = self.content.iter().any(|block| block.kind() == "text" && !block.is_blank_text());
        move |block| !block.is_blank_text() || (has_words && block.text().is_some_and(|text| !text.is_empty()))
    }

    /// The calls that the client must answer.
    pub fn client_calls(&self) -> impl Iterator<Item = &Block> {
        self.content.iter().filter(|block| block.is_client_call())
    }

    /// Whether its counts are there, and are not zero for something that the model wrote.
    pub fn reports_usage(&self) -> bool {
        let usage = &self.usage;
        let is_from_model = |block: &Block| block.script().is_none() && !block.is_result();
        let has_tokens = usage.prompt() > 0 || usage.iterations.as_ref().is_some_and(|all| !all.is_empty());
        usage.input_tokens.and(usage.output_tokens).is_some() && (has_tokens || !self.content.iter().any(is_from_model))
    }

    /// The text after the last tool result, which is the model's answer if the turn is over.
    pub fn closing_text(&self) -> String {
        let start = self.content.iter().rposition(Block::is_result).map_or(0, |last| last + 1);
        self.content[start..].iter().filter_map(Block::text).collect()
    }

    /// The body of an unstreamed response.
    pub fn to_body(&self) -> Vec<u8> {
        serde_json::to_vec(&self.as_sent()).expect("our types have string keys")
    }

    pub(super) fn as_sent(&self) -> Sent<'_> {
        Sent {
            id: &self.id,
            r#type: "message",
            role: "assistant",
            model: &self.model,
            content: &self.content,
            stop_reason: self.stop_reason.as_deref(),
            stop_sequence: self.stop_sequence.as_deref(),
            stop_details: self.stop_details.as_ref(),
            container: self.container.as_ref(),
            usage: &self.usage,
        }
    }
}

/// A message in the form that the API sends.
#[derive(Serialize)]
pub(super) struct Sent<'a> {
    id: &'a str,
    r#type: &'a str,
    role: &'a str,
    model: &'a str,
    pub content: &'a [Block],
    pub stop_reason: Option<&'a str>,
    pub stop_sequence: Option<&'a str>,
    pub stop_details: Option<&'a StopDetails>,
    pub container: Option<&'a Container>,
    pub usage: &'a Usage,
}
