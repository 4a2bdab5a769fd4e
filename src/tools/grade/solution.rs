//! Whether an answer states the values that a task's solution printed.
//!
//! A printed word is a value unless it is a label: it has no digit, and is a word of the solution's own source
//! or a key of a printed dict. What is left came from the data, and no fair wording can leave it out.

use std::collections::HashSet;

use super::Failure;
use super::prose::{Number, Prose, Word, has_digit, words};

const NUMERALS: [&str; 13] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
/// What Python and JSON print where prose has its own words.
const CONSTANTS: [&str; 4] = ["true", "false", "none", "null"];
const LISTED: usize = 20;

/// The words of a solution's source, in lower case.
#[derive(Default)]
pub(super) struct Labels(HashSet<String>);

impl Labels {
    pub fn of(source: &str) -> Self {
        let source = source.replace("\\n", " ").replace("\\t", " ").to_lowercase();
        Self(source.split(|c: char| !c.is_alphabetic()).map(str::to_owned).chain(CONSTANTS.map(String::from)).collect())
    }

    fn cover(&self, word: &Word) -> bool {
        let is_key = word.rest.starts_with("\":") || word.rest.starts_with("':");
        !has_digit(word.text) && (is_key || self.0.contains(&word.text.to_lowercase()))
    }
}

pub(super) fn check(printed: &str, labels: &Labels, answer: &Prose) -> Result<(), Failure> {
    // `json.dumps` escapes what is not ASCII. An answer may copy the escapes, or write the letters.
    let decoded = serde_json::from_str::<serde_json::Value>(printed).ok().filter(|_| printed.contains("\\u"));
    if decoded.is_some() && answer.text.contains(printed.trim()) {
        return Ok(());
    }
    let text = decoded.map_or_else(|| printed.to_owned(), |value| format!("{value:#}"));
    let mut values = words(&text);
    values.retain(|word| !labels.cover(word));
    if values.is_empty() {
        // The solution chose among its own words, as in `print("approved")` or `print("verdict: no")`.
        let verdicts = text.lines().map(|line| line.rsplit_once(':').map_or(line, |(_, verdict)| verdict));
        values = verdicts.flat_map(words).collect();
    }
    if values.is_empty() {
        let reason = "`solution`: the solution printed no value to compare";
        return Err(Failure::new(reason, "the solution to print its answer", printed));
    }
    let is_stated = |word: &&Word| match &word.number {
        Some(number) => states(answer, number),
        None => answer.has_word(word.text),
    };
    let shown = |word: &Word| word.number.as_ref().map_or(word.text, |number| &number.plain).to_owned();
    let missing: Vec<String> = values.iter().filter(|word| !is_stated(word)).take(LISTED).map(shown).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let expected = format!("`{}`, as the solution printed: {}", missing.join("`, `"), printed.trim());
    Err(Failure::new("`solution`: the answer lacks a value that the solution printed", &expected, answer.text))
}

/// A fraction may be rounded, to no less than one decimal and three digits. A small count may be spelled out.
fn states(answer: &Prose, printed: &Number) -> bool {
    let rounds_to = |stated: &Number| {
        let half_step = 0.5 * 0.1_f64.powi(stated.decimals as i32);
        let is_precise = stated.decimals >= 1 && stated.digits >= 3 && stated.value != 0.0;
        is_precise && (stated.value - printed.value).abs() <= half_step * (1.0 + 1e-6)
    };
    // Adding floats leaves noise such as 0.30000000000000004.
    let is_near = || {
        answer.states_about(printed.value, printed.value.abs() * 1e-12)
            || answer.numbers_near(printed.value, 0.05).iter().any(rounds_to)
    };
    let numeral = printed.plain.parse().ok().and_then(|count: usize| NUMERALS.get(count));
    answer.states_exactly(&printed.plain)
        || (printed.plain.contains('.') && is_near())
        || numeral.is_some_and(|numeral| answer.has_word(numeral))
}
