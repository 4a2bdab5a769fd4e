//! A whole response of any provider.

use super::json::Node;
use super::message::{Attempt, is_message};
use super::{bedrock, openai};

/// Reads a value if it is a response, whose shape tells its API.
pub fn whole(node: &Node) -> Option<Attempt> {
    if is_message(node) {
        Some(Attempt::parse(node.text))
    } else if openai::is_response(node) {
        Some(openai::response(node))
    } else {
        bedrock::is_converse(node).then(|| bedrock::converse(node))
    }
}
