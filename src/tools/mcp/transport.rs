//! Both ways to reach a server as one type, so that rmcp's large generic client is compiled once.

use futures_util::TryFutureExt;
use futures_util::future::Either;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::io::DuplexStream;
use tokio::process::ChildStdin;

use super::http::{Http, HttpError};

pub(super) enum AnyTransport {
    Stdio(AsyncRwTransport<RoleClient, DuplexStream, ChildStdin>),
    Http(StreamableHttpClientTransport<Http>),
}

impl Transport<RoleClient> for AnyTransport {
    type Error = HttpError;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        match self {
            Self::Stdio(stdio) => Either::Left(stdio.send(message).err_into()),
            Self::Http(http) => Either::Right(http.send(message)),
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        match self {
            Self::Stdio(stdio) => stdio.receive().await,
            Self::Http(http) => http.receive().await,
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        match self {
            Self::Stdio(stdio) => Ok(stdio.close().await?),
            Self::Http(http) => http.close().await,
        }
    }
}
