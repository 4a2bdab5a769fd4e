//! The Files API, for what goes into and comes out of a container.

use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;

use super::{Client, Failure, Remedy};
use crate::util::files::MIB;

/// A produced file is kept in the fixture, so it cannot be very large.
const LARGEST_DOWNLOAD: u64 = 32 * MIB;

#[derive(Deserialize)]
struct Metadata {
    id: String,
    #[serde(default)]
    filename: String,
}

impl Client {
    /// The beta that the Files API needs, as does a message that refers to a file.
    pub const FILES_BETA: &str = "files-api-2025-04-14";

    /// Uploads a file and gives its id.
    pub async fn upload(&self, name: &str, bytes: bytes::Bytes) -> Result<String, Failure> {
        let part = || Part::stream_with_length(bytes.clone(), bytes.len() as u64).file_name(name.to_owned());
        let body =
            self.files_call(Method::POST, &[], |request| request.multipart(Form::new().part("file", part()))).await?;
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
        let mut url = self.endpoint.url("/v1/files");
        url.path_segments_mut().expect("an HTTP URL has a path").extend(path);
        let mut retry = 0;
        loop {
            let request = complete(self.request(method.clone(), url.clone(), self.endpoint.betas(&[Self::FILES_BETA])));
            let failure = match async { self.read(self.open(request, "files").await?, LARGEST_DOWNLOAD).await }.await {
                Ok(body) => return Ok(body),
                Err(failure) => Failure { may_be_billed: false, ..failure },
            };
            tokio::time::sleep(failure.wait_before(retry).ok_or(failure)?).await;
            retry += 1;
        }
    }
}

fn metadata(body: &[u8]) -> Result<Metadata, Failure> {
    serde_json::from_slice(body).map_err(|_| Failure {
        reason: "the Files API's answer has no file id".to_owned(),
        remedy: Remedy::StopStarting,
        may_be_billed: false,
        error: None,
    })
}
