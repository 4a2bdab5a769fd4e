//! Everything that the program prints. Results go to stdout and the rest to stderr; a closed pipe is no error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};

pub use crate::record::today;
use crate::report::{self, printable};

/// Prints text that `report` has made safe. Its styles are dropped unless stdout takes colour.
pub fn print(text: &str) {
    let _ = writeln!(anstream::stdout(), "{}", text.trim_end());
}

pub fn print_json(value: &impl serde::Serialize) {
    let _ = report::write_json(value, &mut std::io::stdout().lock());
}

/// Prints bytes as they are.
pub fn print_bytes(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
}

/// Tells the user what is going on.
pub fn say(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", printable(&text.to_string()));
}

pub fn warn(text: impl Display) {
    labelled(AnsiColor::Yellow, "warning", text);
}

pub fn error(text: impl Display) {
    labelled(AnsiColor::Red, "error", text);
}

fn labelled(colour: AnsiColor, label: &str, text: impl Display) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let text = printable(&crate::privacy::secrets::Secrets::from_env().scrub(&text.to_string()));
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {text}");
}

/// Prose broken between words to fit the output's width.
pub fn wrapped(text: &str) -> String {
    let options =
        textwrap::Options::new(width()).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// The columns that output may fill: the terminal's, or 80 in a log.
pub fn width() -> usize {
    let terminal = std::io::stdout().is_terminal().then(terminal_size::terminal_size);
    terminal.flatten().map_or(80, |(columns, _)| usize::from(columns.0).clamp(60, 120))
}
