//! Puts the user's text into YAML and Python so that it stays text.

use std::fmt::Write;

use serde_json::Value;

pub const WHY_SEARCH: &str = "With this many definitions, loading them on demand may save more than scripts do.";
pub const NO_VOLUME: &str = "\n# For a monthly forecast:\n# volume: { tasks_per_month: 10000 }";

/// What YAML refuses or takes for a line break, and what would hide code from a reader.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// A string literal that YAML, JSON and Python all read alike.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            '\n' => literal += "\\n",
            '\t' => literal += "\\t",
            c if needs_escape(c) => write!(literal, "\\u{:04x}", u32::from(c)).expect("a string takes any text"),
            c => literal.push(c),
        }
    }
    literal + "\""
}

/// A list of strings, on one line.
pub fn list(items: &[impl AsRef<str>]) -> String {
    format!("[{}]", items.iter().map(|item| quoted(item.as_ref())).collect::<Vec<_>>().join(", "))
}

/// A JSON value as a Python literal.
pub fn python(value: &Value) -> String {
    literal(value, ["None", "False", "True"])
}

/// A JSON value as YAML, on one line.
pub fn flow(value: &Value) -> String {
    literal(value, ["null", "false", "true"])
}

fn literal(value: &Value, words: [&str; 3]) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Null => words[0].to_owned(),
        Value::Bool(truth) => words[1 + usize::from(*truth)].to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(|item| literal(item, words)).collect())),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| format!("{}: {}", quoted(key), literal(value, words));
            format!("{{{}}}", joined(fields.iter().map(field).collect()))
        }
    }
}

/// A YAML file in the making.
#[derive(Default)]
pub struct Yaml(pub String);

impl Yaml {
    /// Adds a line, in which the caller has quoted any text.
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.0.extend([line.as_ref(), "\n"]);
    }

    /// Adds a comment, which may hold any text.
    pub fn comment(&mut self, indent: usize, text: &str) {
        let lead = format!("{:indent$}# ", "");
        let options = textwrap::Options::new(110).initial_indent(&lead).subsequent_indent(&lead);
        self.line(textwrap::fill(&text.replace(needs_escape, " "), options));
    }

    /// Adds a key of a task, with one text or a list of them.
    pub fn texts(&mut self, key: &str, texts: &[String]) {
        if let [only] = texts {
            return self.scalar(&format!("    {key}:"), only, 6);
        }
        self.line(format!("    {key}:"));
        for text in texts.iter() {
            self.scalar("      -", text, 8);
        }
    }

    /// Several lines go in a block, which reads better, if a block can hold them exactly.
    fn scalar(&mut self, lead: &str, text: &str, indent: usize) {
        let lines = text.strip_suffix('\n').unwrap_or(text);
        let is_plain = lines.trim() == lines && !lines.contains(|c| c != '\n' && needs_escape(c));
        if !is_plain || lines.is_empty() || !text.contains('\n') {
            return self.line(format!("{lead} {}", quoted(text)));
        }
        self.line(format!("{lead} {}", if lines == text { "|-" } else { "|" }));
        for line in lines.split('\n') {
            self.line(format!("{:1$}{line}", "", if line.is_empty() { 0 } else { indent }));
        }
    }

    /// Adds `redact`, if there are patterns.
    pub fn redact(&mut self, patterns: &[String]) {
        if !patterns.is_empty() {
            self.line(format!("redact: {}", list(patterns)));
        }
    }

    /// Adds the arms, and a hint at the forecast.
    pub fn arms(&mut self, with_search: bool) {
        self.line("\narms:\n  direct: { mode: direct }\n  programmatic: { mode: programmatic }");
        if with_search {
            self.comment(2, WHY_SEARCH);
            self.line("  search: { mode: direct, tool_search: bm25 }");
        }
        self.line(NO_VOLUME);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::yaml::Document;

    #[test]
    fn any_text_reads_back_the_same() {
        let pieces = [
            "\n", "\n", " ", "  ", "\t", "\r", "#", ": ", "- ", "\"", "\\", "---", "a", "é😀", "\u{85}", "\u{2028}",
            "\0",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..400 {
            let mut text = || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let texts = [format!("a{}a", text()), text()];
            let mut yaml = Yaml::default();
            yaml.comment(0, &texts[1]);
            yaml.texts("one", &texts[..1]);
            yaml.texts("both", &texts);
            let read: Value = Document::new("s.yaml".as_ref(), yaml.0.clone()).parse().unwrap();
            assert_eq!(read, serde_json::json!({ "one": texts[0], "both": texts }), "{}", yaml.0);
        }
    }
}
