//! JSON that is indented for reading, with one line for each item of the long lists.

use std::io::{BufWriter, Result, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::ser::Formatter;

use super::text::{is_unsafe, printable};
use crate::util::{files, problem};

/// The keys of the lists that grow with the run.
const LONG_LISTS: [&str; 6] = ["trials", "tasks", "estimate", "tools", "files", "conversations"];

pub fn save(value: &impl Serialize, path: &Path) -> problem::Result<()> {
    files::write_with(path, &|file| write(value, file))
}

pub fn write(value: &impl Serialize, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, Layout::default()))?;
    out.write_all(b"\n")?;
    out.flush()
}

#[derive(Default)]
struct Layout {
    depth: usize,
    /// The depth of the long list that is being written. Anything deeper stays on its line.
    long_list: Option<usize>,
    /// Whether the last string was the key of a long list.
    after_long_key: bool,
    has_items: bool,
}

impl Layout {
    fn is_indenting(&self) -> bool {
        self.long_list.is_none_or(|depth| self.depth <= depth)
    }

    fn new_line<W: ?Sized + Write>(out: &mut W, depth: usize) -> Result<()> {
        out.write_all(b"\n")?;
        for _ in 0..depth {
            out.write_all(b"  ")?;
        }
        Ok(())
    }

    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        self.depth += 1;
        self.has_items = false;
        if self.after_long_key && bracket == b"[" {
            self.long_list.get_or_insert(self.depth);
        }
        out.write_all(bracket)
    }

    fn item<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.has_items = true;
        if !first {
            out.write_all(b",")?;
        }
        if self.is_indenting() { Self::new_line(out, self.depth) } else { Ok(()) }
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        if self.has_items && self.is_indenting() {
            Self::new_line(out, self.depth - 1)?;
        }
        self.long_list.take_if(|depth| *depth == self.depth);
        self.depth -= 1;
        self.has_items = true;
        out.write_all(bracket)
    }
}

impl Formatter for Layout {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.item(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.item(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(if self.is_indenting() { b": " } else { b":" })
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.close(out, b"}")
    }

    /// `--json` prints to a terminal, so the controls that JSON would allow are escaped too.
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> Result<()> {
        self.after_long_key = self.long_list.is_none() && LONG_LISTS.contains(&fragment);
        if fragment.bytes().fold(0, u8::max) >= 0x7f && fragment.contains(is_unsafe) {
            return out.write_all(printable(fragment).as_bytes());
        }
        out.write_all(fragment.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn each_trial_takes_one_line_and_the_value_survives() {
        let value = json!({"a": {}, "trials": [{"b": [1, "\\\u{202e}\u{9b}"]}, []], "c": [null]});
        let mut bytes = Vec::new();
        super::write(&value, &mut bytes).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        let lines = ["{", r#"  "a": {},"#, r#"  "trials": ["#, r#"    {"b":[1,"\\\u202e\u009b"]},"#, "    []", "  ],"];
        assert_eq!(text, lines.join("\n") + "\n  \"c\": [\n    null\n  ]\n}\n");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
