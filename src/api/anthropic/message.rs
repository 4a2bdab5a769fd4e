//! A whole response, its usage, and the API's error body.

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
    pub stop_details: Option<StopDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<Container>,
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
            /// A stream's counts are running totals: what is present replaces, and nothing adds.
            pub fn update(&mut self, later: Self) {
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
    speed: String,
    iterations: Vec<Usage>,
}

impl Usage {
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
    /// The calls that the client must answer.
    pub fn client_calls(&self) -> impl Iterator<Item = &Block> {
        self.content.iter().filter(|block| block.is_client_call())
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
            stop_sequence: None,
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
    stop_sequence: Option<&'a str>,
    pub stop_details: Option<&'a StopDetails>,
    pub container: Option<&'a Container>,
    pub usage: &'a Usage,
}

/// The `error` object of a failed request, or of an `error` event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ApiError {
    #[serde(rename = "type", default)]
    pub kind: String,
    #[serde(default)]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<serde_json::Value>,
}

impl ApiError {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into(), details: None }
    }

    /// What a 400 carries.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("invalid_request_error", message)
    }

    /// Reads an error body. A proxy's may not be JSON.
    pub fn from_body(body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Body {
            error: ApiError,
        }
        serde_json::from_slice(body)
            .map_or_else(|_| Self::new("", String::from_utf8_lossy(body)), |body: Body| body.error)
    }

    pub fn to_body(&self) -> Vec<u8> {
        serde_json::json!({ "type": "error", "error": self }).to_string().into_bytes()
    }
}
