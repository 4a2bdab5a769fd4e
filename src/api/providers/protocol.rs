//! What the client asks of a provider.

use bytes::Bytes;
use reqwest::header::HeaderMap;

use super::rejection::Abilities;
use crate::api::messages::stream::{Progress, StreamError};
use crate::api::messages::{ApiError, Message};

/// How requests and responses look at one host.
pub trait Protocol: Send + Sync {
    /// What follows the base URL.
    fn path(&self, model: &str) -> String;

    /// The body to send for a Messages request, whose history holds the blocks that this protocol read.
    fn body(&self, request: Bytes, model: &Abilities) -> serde_json::Result<Bytes>;

    /// Turns on the betas that a request needs.
    fn add_betas(&self, _headers: &mut HeaderMap, _betas: &[&str]) {}

    /// Starts reading a streamed response.
    fn fold(&self) -> Box<dyn Folding>;

    /// Reads a response that was not streamed.
    fn message(&self, body: &[u8]) -> Result<Message, StreamError>;

    /// Reads the body of a failed request.
    fn error(&self, body: &[u8]) -> ApiError;

    /// The region that a model's requests are held to, which costs more and which no response tells.
    fn region(&self, model: &str) -> Option<String>;
}

/// A streamed response in the making.
pub trait Folding: Send {
    /// Takes one event's JSON.
    fn event(&mut self, data: &[u8]) -> Result<(), StreamError>;

    fn progress(&self) -> Progress;

    /// Whether the model is thinking, during which it may send nothing to read.
    fn is_thinking(&self) -> bool;

    /// The model and the usage so far, without the content.
    fn reported(&self) -> Option<Message>;

    fn into_message(self: Box<Self>) -> Result<Message, StreamError>;
}
