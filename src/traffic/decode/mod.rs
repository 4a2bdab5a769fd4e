//! From a file's bytes to JSON values, and from those to messages. Every format builds on these.

pub mod bedrock;
pub mod body;
pub mod chat;
pub mod json;
pub mod lines;
pub mod message;
pub mod openai;
pub mod response;
pub mod route;
pub mod seems;
pub mod source;
pub mod stream;
pub mod time;
pub mod yaml;
