//! A user's YAML file, and errors that point at its lines and keys.

mod tree;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span};
use serde_saphyr::{Error, MessageFormatter, NonFiniteFloatPolicy, UserMessageFormatter};

use crate::util::files::{self, MIB};
use crate::util::problem::{Place, Problem, Result};
use tree::{Node, Reader};

const LARGEST_FILE: u64 = 16 * MIB;

/// Reads YAML that is compiled in.
pub fn built_in<T: DeserializeOwned>(text: &str) -> T {
    Document::new(Path::new(""), text.to_owned()).parse().expect("a test reads it")
}

/// The text of a YAML file, kept so that later checks can point into it.
#[derive(Clone, Debug, Default)]
pub struct Document {
    path: PathBuf,
    text: String,
}

/// A value that stands without quotes.
pub struct Unquoted<'a> {
    /// Such as `tasks[0].prompt`.
    pub key: String,
    pub text: String,
    pub rest_of_line: &'a str,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, files::read_text(path, LARGEST_FILE)?))
    }

    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Deserialises the file, within the parser's limits on nesting and aliases.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Reader::new(&self.tree()?, &self.text)).map_err(|mismatch| {
            let (problem, key) = mismatch.into_parts();
            self.with_likely_cause(problem.at(self.place(&key, self.line_of(&key))))
        })
    }

    fn tree(&self) -> Result<Node> {
        if self.text.trim().is_empty() {
            return Err(Problem::new("the file is empty").in_file(&self.path));
        }
        // `no` and `007` are what they look like to a person: text.
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
            with_snippet: false,
        };
        serde_saphyr::from_str_with_options(&self.text, options)
            .map_err(|error| self.with_likely_cause(self.syntax_problem(&error)))
    }

    /// A problem at a key such as `tools[0].source`, or at the nearest parent that the file has.
    pub fn problem(&self, key: &str, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.place(key, self.line_of(key)))
    }

    /// Whether the file writes this key out.
    pub fn has(&self, key: &str) -> bool {
        let mut is_found = false;
        self.walk(|path, _, _| is_found |= path == key);
        is_found
    }

    fn place(&self, key: &str, line: Option<usize>) -> Place {
        let excerpt = line.and_then(|line| self.text.lines().nth(line.saturating_sub(1)));
        Place {
            file: self.path.clone(),
            line,
            key: Some(key.to_owned()).filter(|key| !key.is_empty()),
            excerpt: excerpt.map(|text| files::clip(text.trim_end(), 120)),
        }
    }

    fn syntax_problem(&self, error: &Error) -> Problem {
        let problem = Problem::new(match error.budget_breach() {
            Some(_) => "the file passes a limit on YAML size, nesting or aliases".to_owned(),
            None => UserMessageFormatter.format_message(error.original_error()).replace(char::is_control, " "),
        });
        let Some(location) = error.location().filter(|location| location.line() > 0) else {
            return problem.in_file(&self.path);
        };
        let mut key = String::new();
        self.walk(|path, _, span| {
            if span.start.line() as u64 == location.line() && span.start.index() as u64 <= location.span().offset() {
                path.clone_into(&mut key);
            }
        });
        problem.at(self.place(&key, Some(location.line() as usize)))
    }

    /// Some common mistakes give errors that do not hint at them.
    fn with_likely_cause(&self, problem: Problem) -> Problem {
        // Text pasted from a web page or a chat brings these along, and no editor shows them.
        let has_odd_space = |text: &str| text.trim_start_matches(' ').starts_with('\u{a0}') || text.contains(":\u{a0}");
        if let Some(index) = self.text.lines().position(has_odd_space) {
            let problem = Problem::new("this line has a no-break space where YAML needs an ordinary one");
            return problem.at(self.place("", Some(index + 1))).help("type that space again");
        }
        let line = problem.place.as_ref().and_then(|place| place.excerpt.as_deref()).unwrap_or_default();
        if line.starts_with("```") {
            return problem.help("remove the lines of backticks that came with text copied from Markdown");
        }
        if line.trim_start_matches(' ').starts_with('\t') {
            return problem.help("indent with spaces, since YAML does not allow tabs there");
        }
        if [": {{", "[{{", "- {{"].iter().any(|bare| line.contains(bare)) {
            return problem.help("a value that starts with `{{` needs quotes around it");
        }
        problem
    }

    /// The values that stand without quotes, as they are written.
    pub fn unquoted_scalars(&self) -> Vec<Unquoted<'_>> {
        let mut found = Vec::new();
        self.walk(|key, value, span| {
            if let Some(Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }) = value {
                let rest = span.end.byte_offset().and_then(|end| self.text.get(end..)?.lines().next());
                found.push(Unquoted { key: key.to_owned(), text: value.to_string(), rest_of_line: rest.unwrap_or("") });
            }
        });
        found
    }

    /// The line of the deepest node on the way to `key`.
    fn line_of(&self, key: &str) -> Option<usize> {
        let mut best = None;
        self.walk(|path, _, span| {
            let on_the_way = key.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
            if on_the_way && best.is_none_or(|(depth, _)| path.len() > depth) {
                best = Some((path.len(), span.start.line()));
            }
        });
        best.map(|(_, line)| line)
    }

    /// Visits each key and value with its path. A key comes without an event.
    fn walk(&self, mut visit: impl FnMut(&str, Option<&Event>, Span)) {
        enum Next {
            Item(usize),
            Key,
            Value,
        }
        let mut path = String::new();
        let mut open: Vec<(usize, Next)> = Vec::new();
        for (event, span) in Parser::new_from_str(&self.text).map_while(std::result::Result::ok) {
            let opens = match event {
                Event::SequenceStart { .. } => Some(Next::Item(0)),
                Event::MappingStart { .. } => Some(Next::Key),
                Event::Scalar { .. } | Event::Alias { .. } => None,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            match (open.last_mut(), &event) {
                (Some((parent, Next::Item(index))), _) => {
                    path.truncate(*parent);
                    path += &format!("[{index}]");
                    *index += 1;
                }
                (Some((parent, next @ Next::Key)), Event::Scalar { value, .. }) => {
                    path.truncate(*parent);
                    path.extend([if *parent == 0 { "" } else { "." }, value]);
                    *next = Next::Value;
                }
                (Some((_, next)), _) => *next = Next::Key,
                (None, _) => {}
            }
            let is_key = matches!(open.last(), Some((_, Next::Value)));
            visit(&path, if is_key { None } else { Some(&event) }, span);
            open.extend(opens.map(|next| (path.len(), next)));
        }
    }
}
