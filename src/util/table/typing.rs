//! Decides what each column of a CSV file holds, from all of its cells.

use super::number;
use super::rows::write_string;

/// What a column of numbers or booleans has in place of a value.
const MISSING: [&str; 13] =
    ["", "-", "na", "n/a", "nan", "null", "none", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    Boolean,
    /// With this decimal mark.
    Number(char),
}

impl Kind {
    pub fn write(self, cell: &str, json: &mut Vec<u8>) {
        match self {
            Self::Text => write_string(json, cell),
            Self::Boolean => json.extend(boolean(cell).unwrap_or("null").as_bytes()),
            Self::Number(mark) => json.extend(number::parse(cell, mark).as_deref().unwrap_or("null").as_bytes()),
        }
    }
}

fn boolean(cell: &str) -> Option<&'static str> {
    ["true", "false"].into_iter().find(|word| cell.eq_ignore_ascii_case(word))
}

pub(super) fn is_number(cell: &str) -> bool {
    ['.', ','].into_iter().any(|mark| number::parse(cell.trim(), mark).is_some())
}

/// A cell, and where its row starts.
#[derive(Clone, Debug)]
pub(super) struct Example {
    pub offset: usize,
    pub cell: String,
}

/// What the cells of one column have shown.
#[derive(Clone, Debug, Default)]
pub(super) struct Survey {
    has_text: bool,
    has_booleans: bool,
    has_numbers: bool,
    /// The first number that needs a decimal point, such as `1.5`.
    point: Option<Example>,
    /// The first that needs a decimal comma, such as `1,5`.
    comma: Option<Example>,
    /// The first whose value depends on the mark, such as `1,500`.
    either: Option<Example>,
}

impl Survey {
    pub fn add(&mut self, cell: &str, offset: usize) {
        if self.has_text {
            return;
        }
        let fits_point = number::parse(cell, '.').is_some();
        // Once a number has needed a point, another that allows one shows nothing new.
        if fits_point && (self.point.is_some() || !cell.contains(['.', ','])) {
            self.has_numbers = true;
            return;
        }
        let example = match (fits_point, number::parse(cell, ',').is_some()) {
            (true, true) => &mut self.either,
            (true, false) => &mut self.point,
            (false, true) => &mut self.comma,
            (false, false) => {
                let is_boolean = boolean(cell).is_some();
                self.has_booleans |= is_boolean;
                self.has_text = !is_boolean && !MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word));
                return;
            }
        };
        example.get_or_insert_with(|| Example { offset, cell: cell.to_owned() });
        self.has_numbers = true;
    }

    pub fn is_numeric(&self) -> bool {
        self.has_numbers && !self.has_text && !self.has_booleans
    }

    /// The decimal mark that the column's own numbers prove.
    fn mark(&self) -> Option<char> {
        match (&self.point, &self.comma) {
            (Some(_), None) if self.is_numeric() => Some('.'),
            (None, Some(_)) if self.is_numeric() => Some(','),
            _ => None,
        }
    }
}

/// A number whose value the file leaves open.
pub(super) struct Ambiguity<'a> {
    pub column: usize,
    pub example: &'a Example,
    /// A number of the same column that has the other mark.
    pub with_point: Option<&'a Example>,
}

/// The kind of each column. `decimal` is the mark that the scenario gives.
pub(super) fn decide(surveys: &[Survey], separator: u8, decimal: Option<char>) -> Result<Vec<Kind>, Ambiguity<'_>> {
    let [has_points, has_commas] = ['.', ','].map(|mark| surveys.iter().any(|survey| survey.mark() == Some(mark)));
    let of_file = match (has_points, has_commas) {
        (true, false) => Some('.'),
        // Between commas a plain `1.234` is so usual that a quoted `1,2` elsewhere does not outweigh it.
        (false, true) if separator != b',' => Some(','),
        // Between commas, a quoted `1,2` beside plain decimals is a list.
        (true, true) if separator == b',' => Some('.'),
        _ => None,
    };
    let mut kinds = Vec::new();
    for (column, survey) in surveys.iter().enumerate() {
        let Survey { point, comma, either, .. } = survey;
        kinds.push(match decimal.or(of_file.filter(|mark| *mark == '.' && separator == b',' && point.is_none())) {
            _ if survey.has_booleans && !survey.has_text && !survey.has_numbers => Kind::Boolean,
            _ if !survey.is_numeric() => Kind::Text,
            Some('.') if comma.is_some() => Kind::Text,
            Some(',') if point.is_some() => Kind::Text,
            Some(mark) => Kind::Number(mark),
            None => match (point, comma, either, survey.mark().or(of_file)) {
                (Some(with_point), Some(example), ..) => {
                    return Err(Ambiguity { column, example, with_point: Some(with_point) });
                }
                (.., Some(mark)) => Kind::Number(mark),
                (_, _, Some(example), None) if separator != b',' || example.cell.contains(',') || has_commas => {
                    return Err(Ambiguity { column, example, with_point: None });
                }
                _ => Kind::Number('.'),
            },
        });
    }
    Ok(kinds)
}
