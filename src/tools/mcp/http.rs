//! Posts MCP messages. rmcp's own client cannot read a lone surrogate, and gives a refusal's status only as text.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    HttpStatusError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};

use crate::util::files::clip;
use crate::util::json;

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct Http {
    pub client: reqwest::Client,
    pub largest_response: usize,
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let mut request = self.client.post(&*url).header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"));
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let response = request.headers(headers.into_iter().collect()).json(&message).send().await?;
        let status = response.status();
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                return Err(HttpStatusError::new(status.as_u16(), None).into());
            }
            StatusCode::NOT_FOUND if session.is_some() => return Err(HttpError::SessionExpired),
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => return Ok(StreamableHttpPostResponse::Accepted),
            _ if status.is_success() && !matches!(message, ClientJsonRpcMessage::Request(_)) => {
                return Ok(StreamableHttpPostResponse::Accepted);
            }
            _ => {}
        }

        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let session = header(HEADER_SESSION_ID);
        let kind = header(CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
        let mut room = self.largest_response;
        let body = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
            room = room.checked_sub(chunk.len()).ok_or_else(|| io::Error::other("the response is too large"))?;
            io::Result::Ok(chunk)
        });
        if status.is_success() && kind.starts_with(EVENT_STREAM_MIME_TYPE) {
            let mend = |data: String| String::from_utf8_lossy(&json::well_formed(data.as_bytes())).into_owned();
            let events = SseStream::from_bytes_stream(body).map_ok(move |sse| Sse { data: sse.data.map(mend), ..sse });
            return Ok(StreamableHttpPostResponse::Sse(events.boxed(), session));
        }
        let body = body.try_collect::<Vec<_>>().await?.concat();
        match json::parse::<ServerJsonRpcMessage>(&body) {
            Ok(reply) if status.is_success() => Ok(StreamableHttpPostResponse::Json(reply, session)),
            _ => {
                let said = format!("HTTP {status}: {}", clip(&String::from_utf8_lossy(&body), 1000));
                Err(HttpError::UnexpectedServerResponse(said.into()))
            }
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.client.delete_session(url, session, token, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        self.client.get_stream(url, session, last_event, token, headers).await
    }
}
