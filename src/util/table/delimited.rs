//! Reads CSV and its relatives in two passes: one to learn the columns' types, and one to keep the values.

use std::path::Path;

use csv::StringRecord;

use super::layout::{self, is_blank, offset};
use super::number;
use super::rows::{Table, check_size};
use super::typing::{self, Ambiguity, Kind, Survey, is_number};
use crate::util::files::clip;
use crate::util::problem::{Problem, Result};

const TOTAL_LABELS: [&str; 5] = ["total", "totals", "grand total", "sum", "summe"];

pub(super) fn read(mut text: String, path: &Path, decimal: Option<char>, as_typed: bool) -> Result<Table> {
    if let Some(mark) = decimal.filter(|mark| !matches!(mark, '.' | ',')) {
        return Err(Problem::new(format!("`{mark}` is not a decimal mark")).help(r#"write `decimal: "."` or `","`"#));
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n");
        text = text.replace('\r', "\n");
    }
    // A lone column of decimal commas must not be split at them.
    let has_comma_header = || text.trim_start().lines().next().is_some_and(|line| line.contains(','));
    let found = layout::separator(&text).filter(|&found| found != b',' || decimal != Some(',') || has_comma_header());
    let separator = found.unwrap_or(if decimal == Some(',') { b';' } else { b',' });
    let text = tidy_quotes(text, separator, path)?;
    let start = layout::header(&text, separator).ok_or_else(|| Problem::new("the file has no header"))?;
    let mut sheet = Sheet::open(&text, start, separator, path)?;

    let (mut surveys, last) = sheet.survey()?;
    if sheet.is_total(&last)? {
        sheet.text = &text[..start + offset(&last)];
        surveys = sheet.survey()?.0;
    }
    if as_typed {
        return sheet.table(&vec![Kind::Text; surveys.len()]);
    }
    let kinds = typing::decide(&surveys, separator, decimal).map_err(|ambiguity| sheet.explain(&ambiguity))?;
    sheet.table(&kinds)
}

fn line_at(text: &str, offset: usize) -> usize {
    let blank_lines = text[offset..].bytes().take_while(|&byte| byte == b'\n').count();
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + blank_lines + 1
}

/// Drops spaces before a quoted cell, and refuses a stray quote, which would swallow the rows after it.
fn tidy_quotes(text: String, separator: u8, path: &Path) -> Result<String> {
    let bytes = text.as_bytes();
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == separator || byte == b'\n');
    let next_quote = |from: usize| memchr::memchr(b'"', &bytes[from..]).map(|found| from + found);
    let (mut tidy, mut copied, mut from) = (String::new(), 0, 0);
    while let Some(open) = next_quote(from) {
        from = open + 1;
        let before = text[..open].trim_end_matches(' ');
        if !is_edge(before.as_bytes().last()) {
            continue;
        }
        let mut close = next_quote(from);
        while let Some(doubled) = close.filter(|&quote| bytes.get(quote + 1) == Some(&b'"')) {
            close = next_quote(doubled + 2);
        }
        let Some(close) = close.filter(|&quote| is_edge(bytes[quote + 1..].iter().find(|&&byte| byte != b' '))) else {
            let cell = clip(text[open..].lines().next().unwrap_or_default(), 40);
            return Err(Problem::new(format!("the quote that opens `{cell}` does not close at the end of its cell"))
                .at_line(path, line_at(&text, open))
                .help("put the whole cell in quotes, and double each quote inside it"));
        };
        if before.len() < open {
            tidy.push_str(&text[copied..before.len()]);
            copied = open;
        }
        from = close + 1;
    }
    Ok(if copied == 0 { text } else { tidy + &text[copied..] })
}

/// A file whose header has been found. The offsets of its rows count from `start`.
struct Sheet<'a> {
    text: &'a str,
    start: usize,
    separator: u8,
    path: &'a Path,
    /// Each position's name, which is empty for a column that has none.
    names: Vec<String>,
}

impl<'a> Sheet<'a> {
    fn open(text: &'a str, start: usize, separator: u8, path: &'a Path) -> Result<Self> {
        let mut sheet = Self { text, start, separator, path, names: Vec::new() };
        // Counted first, since a single row can be large enough to exhaust memory.
        check_size(0, 0, memchr::memchr_iter(separator, text.as_bytes()).count())?;
        let header = layout::reader(&text[start..], separator).into_records().flatten().next().unwrap_or_default();
        check_size(0, header.len(), 0)?;
        sheet.names = header.iter().map(|name| name.trim().to_owned()).collect();
        while sheet.names.pop_if(|name| name.is_empty()).is_some() {}

        let names = &sheet.names;
        if names.iter().all(|name| is_number(name)) {
            return Err(sheet.problem(0, "the table has no header").help("add a first line of column names"));
        }
        match names.iter().enumerate().find(|(index, name)| !name.is_empty() && names[..*index].contains(name)) {
            Some((_, name)) => Err(sheet.problem(0, format!("two columns are named `{name}`")).help("rename one")),
            None => Ok(sheet),
        }
    }

    fn line(&self, offset: usize) -> usize {
        line_at(self.text, self.start + offset)
    }

    fn problem(&self, offset: usize, message: impl Into<String>) -> Problem {
        Problem::new(message).at_line(self.path, self.line(offset))
    }

    /// Visits the rows of data. The header is none, even where files were joined and it comes again.
    fn each_row(&self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        let mut reader = layout::reader(&self.text[self.start..], self.separator);
        let mut row = StringRecord::new();
        let is_header = |row: &StringRecord| {
            (self.names.len() > 1 || offset(row) == 0)
                && row.iter().take(self.names.len()).map(str::trim).eq(&self.names)
        };
        while reader.read_record(&mut row).map_err(|error| Problem::new(error.to_string()))? {
            if !is_blank(&row) && !is_header(&row) {
                visit(&row)?;
            }
        }
        Ok(())
    }

    fn check_width(&self, row: &StringRecord) -> Result<()> {
        let width = self.names.len();
        if row.len() < width {
            let (header, start) = (self.line(0), clip(&row[0], 40));
            let message =
                format!("the row `{start}` has {} of the {width} cells of the header on line {header}", row.len());
            return Err(self
                .problem(offset(row), message)
                .help("add a separator for each empty cell, or remove the line"));
        }
        // An exported index, in the first column, has no name and needs none.
        let is_unnamed = |index: usize| index > 0 && self.names.get(index).is_none_or(String::is_empty);
        match row.iter().enumerate().find(|(index, cell)| is_unnamed(*index) && !cell.trim().is_empty()) {
            None => Ok(()),
            Some((index, cell)) => {
                let (cell, column, header) = (clip(cell.trim(), 40), index + 1, self.line(0));
                let message =
                    format!("`{cell}` is in column {column}, which the header on line {header} does not name");
                Err(self
                    .problem(offset(row), message)
                    .help("name the column, or quote a cell that holds the separator"))
            }
        }
    }

    /// What each column holds, and the last row.
    fn survey(&self) -> Result<(Vec<Survey>, StringRecord)> {
        let mut surveys = vec![Survey::default(); self.names.len()];
        let (mut rows, mut last, mut units) = (0, 0, None);
        self.each_row(|row| {
            self.check_width(row)?;
            rows += 1;
            last = offset(row);
            if rows == 1 && row[0].trim().is_empty() && !row.iter().any(is_number) {
                units = Some(row.clone());
            } else {
                for (survey, cell) in surveys.iter_mut().zip(row) {
                    survey.add(cell.trim(), last);
                }
            }
            check_size(rows, surveys.len(), rows * surveys.len())
        })?;
        if let Some(row) = units {
            for ((survey, cell), name) in surveys.iter_mut().zip(&row).zip(&self.names) {
                let was_numeric = survey.is_numeric();
                survey.add(cell.trim(), offset(&row));
                if was_numeric && !survey.is_numeric() {
                    let message = format!("`{}` looks like a unit for the numbers of `{name}`", clip(cell, 40));
                    return Err(self.problem(offset(&row), message).help("remove the row, or move it into the header"));
                }
            }
        }
        let mut rest = layout::reader(&self.text[self.start + last..], self.separator).into_records().flatten();
        let mut row = rest.next().unwrap_or_default();
        row.set_position(Some(csv::Position::new().set_byte(last as u64).clone()));
        Ok((surveys, row))
    }

    /// Whether the last row says that it is a total, and one of its numbers is the sum of those above it.
    fn is_total(&self, last: &StringRecord) -> Result<bool> {
        let label = last.iter().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or_default();
        if offset(last) == 0 || !TOTAL_LABELS.contains(&label.trim_end_matches(':').to_lowercase().as_str()) {
            return Ok(false);
        }
        for mark in ['.', ','] {
            let value = |cell: &str| number::parse(cell.trim(), mark)?.parse::<f64>().ok();
            let mut sums = vec![0.0; last.len()];
            self.each_row(|row| {
                for (sum, cell) in sums.iter_mut().zip(row) {
                    *sum += value(cell).unwrap_or(0.0);
                }
                Ok(())
            })?;
            // Each sum includes the last row itself.
            let adds_up = |(sum, cell): (&f64, &str)| {
                value(cell).is_some_and(|total| total != 0.0 && (sum - 2.0 * total).abs() <= 0.005 + total.abs() * 1e-9)
            };
            if sums.iter().zip(last).any(adds_up) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn explain(&self, ambiguity: &Ambiguity) -> Problem {
        let (name, cell) = (&self.names[ambiguity.column], &ambiguity.example.cell);
        let reading = |mark| number::parse(cell, mark).unwrap_or_default();
        let Some(with_point) = ambiguity.with_point else {
            let message = format!("`{cell}` in column `{name}` could be {} or {}", reading('.'), reading(','));
            let help = r#"name the decimal mark beside the file in the scenario: `decimal: "."` or `decimal: ","`"#;
            return self.problem(ambiguity.example.offset, message).help(help);
        };
        let (other, line) = (&with_point.cell, self.line(with_point.offset));
        let message = format!(
            "`{cell}` in column `{name}` has a decimal comma, but `{other}` on line {line} has a decimal point"
        );
        let help = r#"use one mark throughout; or, if these are no numbers, add `decimal: "."` to keep them as text"#;
        self.problem(ambiguity.example.offset, message).help(help)
    }

    fn table(&self, kinds: &[Kind]) -> Result<Table> {
        let named: Vec<usize> = (0..self.names.len()).filter(|&index| !self.names[index].is_empty()).collect();
        let columns = named.iter().map(|&index| self.names[index].clone()).collect();
        let mut table = Table { columns, ..Table::default() };
        self.each_row(|row| {
            for (column, &index) in named.iter().enumerate() {
                kinds[index].write(row[index].trim(), &mut table.values);
                table.end_cell(column)?;
            }
            table.end_row()
        })?;
        Ok(table)
    }
}
