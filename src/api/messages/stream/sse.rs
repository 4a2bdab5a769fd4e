//! Cuts `text/event-stream` bytes, arriving in any pieces, into each event's data.

/// Holds what is left over between chunks.
#[derive(Default)]
pub struct EventSplitter {
    line: Vec<u8>,
    data: Vec<u8>,
    /// A ping's data can be anything, so it is not handed over.
    is_ping: bool,
}

impl EventSplitter {
    /// Hands over the data of every event that this chunk completes.
    pub fn feed<E>(&mut self, chunk: &[u8], mut on_event: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            self.line.extend_from_slice(&chunk[start..end]);
            start = end + 1;
            let line = self.line.trim_ascii();
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
            } else if let Some(name) = line.strip_prefix(b"event:") {
                self.is_ping = name.trim_ascii() == b"ping" && self.data.is_empty();
            } else if line.is_empty() {
                if !self.data.is_empty() && !self.is_ping {
                    on_event(&self.data)?;
                }
                self.data.clear();
                self.is_ping = false;
            }
            self.line.clear();
        }
        self.line.extend_from_slice(&chunk[start..]);
        Ok(())
    }

    /// Hands over a last event that no blank line followed.
    pub fn finish<E>(mut self, on_event: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        self.feed(b"\n\n", on_event)
    }
}
