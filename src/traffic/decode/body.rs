//! Gets at an HTTP body, however a recorder wrapped, encoded or compressed it. Recorders keep a
//! `Content-Encoding` header after decoding a body, and drop it without, so only the bytes are trusted.

use std::borrow::Cow;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::bedrock;
use super::json::Node;
use crate::util::files::MIB;

/// Compressed data may grow to this many times its size. Real traffic stays far below, and a bomb above.
pub const MOST_GROWTH: u64 = 500;
const LARGEST_BODY: u64 = 64 * MIB;
/// Base64 of a chunked transfer of gzip is the most that is seen.
const MOST_LAYERS: usize = 4;
/// Where recorders put a body, the outer wrappings first.
const WRAPPERS: [&str; 12] = [
    "parsed_body",
    "body",
    "body_raw",
    "body_base64",
    "postData",
    "content",
    "string",
    "base64_string",
    "text",
    "value",
    "chunks",
    "json",
];

/// A body that decompresses past the limit.
#[derive(Debug, thiserror::Error)]
#[error("a compressed body grows past the limit of {} MiB or {MOST_GROWTH} times its size", LARGEST_BODY / MIB)]
pub struct TooLarge;

/// The innermost value of a recorded request or response: the payload itself, or its encoded text.
pub fn unwrap<'n, 'a>(node: &'n Node<'a>) -> &'n Node<'a> {
    let is_payload = node.any(&["usage", "messages", "role", "object"]).is_some();
    let is_filled = |inner: &&Node| inner.text != b"\"\"";
    let inner = WRAPPERS.iter().filter(|_| !is_payload).find_map(|key| node.get(key).filter(is_filled));
    inner.map_or(node, unwrap)
}

/// The bytes that an unwrapped value stands for.
pub fn decode<'a>(node: &Node<'a>) -> Result<Cow<'a, [u8]>, TooLarge> {
    peel_all(match node.string() {
        Some(Cow::Borrowed(text)) => Cow::Borrowed(text.as_bytes()),
        Some(Cow::Owned(text)) => Cow::Owned(text.into_bytes()),
        None => Cow::Borrowed(node.text),
    })
}

/// Takes every encoding and compression off some bytes.
pub fn peel_all(mut bytes: Cow<[u8]>) -> Result<Cow<[u8]>, TooLarge> {
    for _ in 0..MOST_LAYERS {
        match peel(&bytes)? {
            Some(inner) => bytes = Cow::Owned(inner),
            None => break,
        }
    }
    Ok(bytes)
}

/// Whether this is the start of a `text/event-stream`.
pub fn is_event_stream(bytes: &[u8]) -> bool {
    ["event:", "data:", ":", "id:", "retry:"].iter().any(|field| bytes.trim_ascii_start().starts_with(field.as_bytes()))
}

/// Takes off one layer, if there is one.
fn peel(bytes: &[u8]) -> Result<Option<Vec<u8>>, TooLarge> {
    let text = bytes.trim_ascii();
    let is_readable = || str::from_utf8(bytes).is_ok();
    Ok(match text {
        [] => None,
        _ if bedrock::is_frames(bytes) => None,
        [b'[', ..] if is_readable() => join_chunks(text),
        _ if (text[0] == b'{' || is_event_stream(text)) && is_readable() => None,
        [0xef, 0xbb, 0xbf, rest @ ..] => Some(rest.to_vec()),
        [0x1f, 0x8b, ..] => inflate(bytes, flate2::read::MultiGzDecoder::new(bytes))?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => zstd::Decoder::new(bytes).map_or(Ok(None), |zstd| inflate(bytes, zstd))?,
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] if !is_readable() => {
            inflate(bytes, flate2::read::ZlibDecoder::new(bytes))?
        }
        _ => match unchunk(bytes).or_else(|| from_ascii(text)) {
            // Brotli has no signature, so it is what remains.
            None => inflate(bytes, brotli_decompressor::Decompressor::new(bytes, 4096))?,
            inner => inner,
        },
    })
}

fn inflate(packed: &[u8], decoder: impl Read) -> Result<Option<Vec<u8>>, TooLarge> {
    let limit = (packed.len() as u64 * MOST_GROWTH).clamp(MIB, LARGEST_BODY);
    let mut bytes = Vec::new();
    match decoder.take(limit + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 > limit => Err(TooLarge),
        outcome => Ok(outcome.ok().map(|_| bytes)),
    }
}

/// Hex, as nock writes bytes, or base64, as the others do.
fn from_ascii(text: &[u8]) -> Option<Vec<u8>> {
    let digits: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let hex = digits.chunks(2).map(|pair| Some(digit(pair[0])? << 4 | digit(*pair.get(1)?)?));
    hex.collect::<Option<_>>().or_else(|| STANDARD.decode(&digits).ok())
}

/// A list of strings is a body in the pieces that it arrived in.
fn join_chunks(list: &[u8]) -> Option<Vec<u8>> {
    let chunks: Vec<String> = crate::util::json::parse(list).ok()?;
    let encoded: Option<Vec<_>> = chunks.iter().map(|chunk| from_ascii(chunk.as_bytes())).collect();
    // Some recorders keep one event a piece, without the blank line between them.
    let gap = |chunk: &str| if chunk.starts_with("event: ") || chunk.starts_with("data: {") { "\n\n" } else { "" };
    let plain = || chunks.iter().flat_map(|chunk| [gap(chunk), chunk]).collect::<String>().into_bytes();
    Some(encoded.map_or_else(plain, |pieces| pieces.concat()))
}

/// Undoes `Transfer-Encoding: chunked`, which a recorder at the socket keeps.
fn unchunk(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
        let size = usize::from_str_radix(str::from_utf8(line).ok()?.split(';').next()?.trim(), 16).ok()?;
        let (chunk, after) = after.split_at_checked(size)?;
        bytes.extend_from_slice(chunk);
        rest = after.trim_ascii_start();
        if size == 0 || rest.is_empty() {
            return Some(bytes);
        }
    }
}
