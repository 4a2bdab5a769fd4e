//! Anthropic's Files API, for what goes into and comes out of a container.

use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;

use super::receive::Body;
use super::{Client, Failure, Remedy, Retries};
use crate::api::providers::Provider;
use crate::util::files::MIB;

/// A produced file is kept in the fixture, so it cannot be very large.
const LARGEST_DOWNLOAD: u64 = 32 * MIB;
/// An upload is deleted after its trial. If callcost is killed first, the API deletes it after a day.
const UPLOAD_SECONDS: &str = "86400";

#[derive(Deserialize)]
struct Metadata {
    id: String,
    #[serde(default)]
    filename: String,
}

impl Client {
    /// Uploads a file and gives its id.
    pub async fn upload(&self, name: &str, bytes: bytes::Bytes) -> Result<String, Failure> {
        let part = || Part::stream_with_length(bytes.clone(), bytes.len() as u64).file_name(name.to_owned());
        let form = || Form::new().text("expires_in_seconds", UPLOAD_SECONDS).part("file", part());
        let body = self.files_call(Method::POST, &[], |request| request.multipart(form())).await?;
        Ok(metadata(&body)?.id)
    }

    /// A produced file's name and bytes.
    pub async fn download(&self, id: &str) -> Result<(String, Vec<u8>), Failure> {
        let name = metadata(&self.files_call(Method::GET, &[id], |request| request).await?)?.filename;
        Ok((name, self.files_call(Method::GET, &[id, "content"], |request| request).await?))
    }

    pub async fn delete(&self, id: &str) -> Result<(), Failure> {
        self.files_call(Method::DELETE, &[id], |request| request).await.map(drop)
    }

    async fn files_call(
        &self,
        method: Method,
        path: &[&str],
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Vec<u8>, Failure> {
        let connection = self.connection(Provider::Anthropic);
        let (mut url, mut headers) = (connection.host.url("/v1/files"), connection.host.headers.clone());
        connection.host.protocol.add_betas(&mut headers, &[]);
        url.path_segments_mut().expect("an HTTP URL has a path").extend(path);
        let mut retries = Retries::default();
        loop {
            let request = complete(connection.http.request(method.clone(), url.clone()).headers(headers.clone()));
            let request = request.build().map_err(Failure::of_transport)?;
            let failure = match self.exchange(connection, request, "files", LARGEST_DOWNLOAD, Body::bytes).await {
                Ok(body) => return Ok(body),
                Err(failure) => Failure { may_be_billed: false, ..failure },
            };
            tokio::time::sleep(retries.wait_after(&failure).ok_or(failure)?).await;
        }
    }
}

fn metadata(body: &[u8]) -> Result<Metadata, Failure> {
    crate::util::json::parse(body)
        .map_err(|_| Failure::free("the Files API's answer has no file id", Remedy::StopStarting))
}
