//! Opens a file as plain UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read, Take};
use std::sync::OnceLock;

use flate2::bufread::MultiGzDecoder;

use super::body::MOST_GROWTH;
use crate::util::files::MIB;

/// The most JSON or event-stream text that is held at once: a whole file, or one line of a log.
pub const LARGEST_DOCUMENT: u64 = 256 * MIB;

pub type Source<'a> = Box<dyn BufRead + Send + 'a>;

/// Decompresses a file, and decodes it as its byte-order mark says. Where compressed data breaks off, the file ends
/// there, and `broke_off` is given the cause.
pub fn open<'a>(file: impl Read + Send + 'a, broke_off: &'a OnceLock<io::Error>) -> io::Result<Source<'a>> {
    let mut source: Source = Box::new(BufReader::new(file));
    match source.fill_buf()? {
        [0x1f, 0x8b, ..] => source = bounded(MultiGzDecoder::new(source.take(u64::MAX)), |it| it.get_ref(), broke_off),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            source = bounded(zstd::Decoder::with_buffer(source.take(u64::MAX))?, |it| it.get_ref(), broke_off);
        }
        _ => {}
    }
    match encoding_rs::Encoding::for_bom(source.fill_buf()?) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => source.consume(mark),
        Some((encoding, _)) => {
            let mut bytes = Vec::new();
            read_rest(&mut source, &mut bytes, LARGEST_DOCUMENT)?;
            source = Box::new(Cursor::new(encoding.decode(&bytes).0.into_owned()));
        }
        None => {}
    }
    Ok(source)
}

/// Adds the rest of a file to what has been read of it.
pub fn read_rest(source: &mut Source, bytes: &mut Vec<u8>, limit: u64) -> io::Result<()> {
    source.take((limit + 1).saturating_sub(bytes.len() as u64)).read_to_end(bytes)?;
    if bytes.len() as u64 > limit {
        let limit = limit / MIB;
        return Err(io::Error::other(format!(
            "it is larger than the limit of {limit} MiB; only UTF-8 JSON Lines has none"
        )));
    }
    Ok(())
}

/// Gives a decoder's input, whose limit falls from `u64::MAX` by every byte that is used.
type Packed<'a, D> = for<'d> fn(&'d D) -> &'d Take<Source<'a>>;

fn bounded<'a, D: Read + Send + 'a>(
    decoder: D,
    packed: Packed<'a, D>,
    broke_off: &'a OnceLock<io::Error>,
) -> Source<'a> {
    Box::new(BufReader::new(Bounded { decoder, packed, bytes: 0, broke_off }))
}

/// A log has no limit on its size, so a bomb is known by how much it grows.
struct Bounded<'a, D> {
    decoder: D,
    packed: Packed<'a, D>,
    bytes: u64,
    broke_off: &'a OnceLock<io::Error>,
}

impl<D: Read> Read for Bounded<'_, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.broke_off.get().is_some() {
            return Ok(0);
        }
        let read = self.decoder.read(buffer).unwrap_or_else(|error| {
            self.broke_off.set(error).ok();
            0
        });
        self.bytes += read as u64;
        let packed = u64::MAX - (self.packed)(&self.decoder).limit();
        if self.bytes > (packed * MOST_GROWTH).max(16 * MIB) {
            return Err(io::Error::other(format!(
                "it decompresses to more than the limit of {MOST_GROWTH} times its size"
            )));
        }
        Ok(read)
    }
}
