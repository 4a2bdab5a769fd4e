//! The API's error body, and what each kind of error means.

use serde::{Deserialize, Serialize};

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

    /// The error in a body, if it is one of the API's.
    pub fn in_body(body: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Body {
            error: ApiError,
        }
        crate::util::json::parse(body).ok().map(|body: Body| body.error)
    }

    /// Reads an error body. A proxy's may not be JSON.
    pub fn from_body(body: &[u8]) -> Self {
        Self::in_body(body).unwrap_or_else(|| Self::new("", String::from_utf8_lossy(body)))
    }

    /// Whether this is its type, or the finer code in its details.
    pub fn has_code(&self, code: &str) -> bool {
        self.kind == code || self.details.as_ref().is_some_and(|details| details["error_code"] == code)
    }

    /// Whether a spending limit is reached, which no wait cures.
    pub fn is_spent_limit(&self) -> bool {
        ["enforced_spend_limit_reached", "contract_spend_limit_reached"].iter().any(|code| self.has_code(code))
    }

    /// Whether the conversation has outgrown the model or the API.
    pub fn is_too_large(&self) -> bool {
        // The API has no code for a full context window, so its words are the only sign of one.
        let fills_window = self.kind == "invalid_request_error"
            && ["prompt is too long", "exceed context limit"].iter().any(|words| self.message.contains(words));
        fills_window || ["request_too_large", "request_json_values_limit_exceeded"].iter().any(|c| self.has_code(c))
    }

    /// The HTTP status that goes with its type.
    pub fn usual_status(&self) -> u16 {
        match self.kind.as_str() {
            "invalid_request_error" => 400,
            "authentication_error" => 401,
            "billing_error" => 402,
            "permission_error" => 403,
            "not_found_error" => 404,
            "request_too_large" => 413,
            "rate_limit_error" => 429,
            "overloaded_error" => 529,
            _ => 500,
        }
    }

    pub fn to_body(&self) -> Vec<u8> {
        serde_json::json!({ "type": "error", "error": self }).to_string().into_bytes()
    }
}
