//! The one error type for bad input: what is wrong, where, and how to fix it.

use std::fmt;
use std::path::{Path, PathBuf};

/// The result of anything that depends on the user's files or settings.
pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Something that the user has to put right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The cause, as one sentence without a full stop.
    pub message: String,
    /// Where it is.
    pub place: Option<Box<Place>>,
    /// The next step.
    pub help: Option<String>,
}

/// A spot in one of the user's files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The key, such as `tools[0].source`.
    pub key: Option<String>,
    /// The text of that line.
    pub excerpt: Option<String>,
}

impl Problem {
    /// A problem with no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, help: None }
    }

    /// A failed file operation; `action` reads as in "cannot read".
    pub fn io(action: &str, path: &Path, error: impl fmt::Display) -> Self {
        Self::new(format!("cannot {action} {}: {error}", path.display()))
    }

    /// Names the file.
    pub fn in_file(self, file: &Path) -> Self {
        self.at(Place { file: file.to_owned(), ..Place::default() })
    }

    /// Names the file and line.
    pub fn at_line(self, file: &Path, line: usize) -> Self {
        self.at(Place { file: file.to_owned(), line: Some(line), ..Place::default() })
    }

    /// Sets the place.
    pub fn at(mut self, place: Place) -> Self {
        self.place = Some(Box::new(place));
        self
    }

    /// Adds the next step.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Offers the known name nearest to a wrong one, or else lists them.
    pub fn suggest<'a>(self, wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 24;
        let known: Vec<&str> = known.into_iter().collect();
        let likeness = |name: &str| strsim::jaro_winkler(&wrong.to_lowercase(), &name.to_lowercase());
        match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            None => self,
            Some(nearest) if likeness(nearest) > 0.8 => self.help(format!("did you mean `{nearest}`?")),
            Some(_) => {
                let more = if known.len() > LISTED { ", ..." } else { "" };
                self.help(format!("choose from: {}{more}", known[..known.len().min(LISTED)].join(", ")))
            }
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  --> {}", place.file.display())?;
            if let Some(line) = place.line {
                write!(f, ":{line}")?;
            }
            if let Some(key) = &place.key {
                write!(f, ", at `{key}`")?;
            }
            if let Some(excerpt) = &place.excerpt {
                write!(f, "\n   | {excerpt}")?;
            }
        }
        if let Some(help) = &self.help {
            write!(f, "\n  help: {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}

/// An error and its causes, since an HTTP client's own message rarely says what went wrong.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
