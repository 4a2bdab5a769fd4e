//! Sources that reach the user's own systems.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use crate::scenario::Tool;
use crate::tools::environment::ToolUrl;
use crate::tools::limits::{too_large, within};
use crate::tools::mcp;
use crate::tools::process::Program;
use crate::util::problem::with_causes;

/// A tool written in Rust: arguments in, and the result's text or an error's out.
pub type RustTool = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

pub(in crate::tools) enum Outside {
    Command(Program),
    Http(reqwest::Client, ToolUrl),
    Mcp(Arc<mcp::Server>),
    Rust(RustTool),
}

impl Outside {
    /// Makes the call once. It is never retried, since it may have had its effect.
    pub async fn call(&self, tool: &Tool, input: Value) -> Result<String, String> {
        let (timeout, limit) = (tool.options.timeout, tool.options.max_result_bytes);
        match self {
            Self::Command(program) => within(timeout, program.run(format!("{input}\n").as_bytes(), limit)).await,
            Self::Http(client, endpoint) => within(timeout, post(client, endpoint, &input, limit)).await,
            Self::Mcp(server) => server.call(tool, input).await,
            Self::Rust(function) => {
                let call = AssertUnwindSafe(async { function(input).await }).catch_unwind();
                within(timeout, async { call.await.unwrap_or_else(|_| Err("the tool panicked".to_owned())) }).await
            }
        }
    }
}

async fn post(client: &reqwest::Client, endpoint: &ToolUrl, input: &Value, limit: u64) -> Result<String, String> {
    let failed = |error: reqwest::Error| with_causes(&error.without_url());
    let request = client.post(endpoint.url.clone()).header(CONTENT_TYPE, "application/json");
    let mut response =
        request.headers(endpoint.headers.clone()).body(input.to_string()).send().await.map_err(failed)?;
    let status = response.status();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() as u64 > limit {
            return Err(too_large(limit));
        }
    }
    if !status.is_success() {
        return Err(format!("HTTP {status}\n{}", String::from_utf8_lossy(&body)).trim_end().to_owned());
    }
    String::from_utf8(body).map_err(|_| "the response is not UTF-8 text".to_owned())
}
