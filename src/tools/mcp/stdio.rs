//! What a server prints, made fit for rmcp to parse.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::ChildStdout;

use crate::util::json::well_formed;

/// The same lines without lone surrogates. rmcp drops a message that has one, and its call would wait for ever.
pub(super) fn mended(stdout: ChildStdout, longest_line: usize) -> DuplexStream {
    let (reader, mut writer) = tokio::io::duplex(64 << 10);
    tokio::spawn(async move {
        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        while let Ok(1..) = (&mut stdout).take(longest_line as u64).read_until(b'\n', &mut line).await {
            if writer.write_all(&well_formed(&line)).await.is_err() {
                break;
            }
            line.clear();
        }
    });
    reader
}
