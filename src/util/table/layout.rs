//! Finds the separator and the header of a CSV file from its first lines.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord};

use super::typing::is_number;

/// In order of preference, since a file that has semicolons may well have commas in its numbers.
const SEPARATORS: [u8; 4] = [b'\t', b';', b',', b'|'];
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// Whether a row holds nothing but dashes, or only the fence of a table that was copied from Markdown.
pub(super) fn is_blank(row: &StringRecord) -> bool {
    row.iter().all(|cell| cell.trim().bytes().all(|byte| byte == b'-')) || (row.len() == 1 && row[0].starts_with("```"))
}

/// Where a row starts in the text.
pub(super) fn offset(row: &StringRecord) -> usize {
    row.position().map_or(0, |position| position.byte() as usize)
}

fn sample(text: &str, separator: u8) -> Vec<StringRecord> {
    let start = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let is_hint = |row: &StringRecord| offset(row) == 0 && row[0].starts_with("sep=");
    let rows = reader(start, separator).into_records().flatten();
    rows.filter(|row| !is_blank(row) && !is_hint(row)).take(SAMPLE_ROWS).collect()
}

/// How many rows have the commonest width, and that width, unless the rows are mostly not split at all.
fn shape(rows: &[StringRecord]) -> Option<(usize, usize)> {
    let table = &rows[rows.iter().position(|row| row.len() > 1)?..];
    let mut widths = BTreeMap::<usize, usize>::new();
    for row in table.iter().filter(|row| row.len() > 1) {
        *widths.entry(row.len()).or_default() += 1;
    }
    let split: usize = widths.values().sum();
    let is_table = table.len() == rows.len() || (split > 1 && split * 2 > table.len());
    // Of two widths that are as common, the header's comes first.
    let commonest = table.iter().rev().filter_map(|row| Some((*widths.get(&row.len())?, row.len())));
    commonest.max_by_key(|(count, _)| *count).filter(|_| is_table)
}

/// The separator that splits the most rows alike, or `None` for a file of one column.
pub(super) fn separator(text: &str) -> Option<u8> {
    let scored = SEPARATORS.iter().rev().filter_map(|&separator| {
        let rows = sample(text, separator);
        let (count, width) = shape(&rows)?;
        // Decimal commas split the rows of a table, but never its header.
        let splits_names = rows.iter().any(|row| row.len() == width && !row.iter().any(is_number));
        Some(((splits_names && count > 1, count, width), separator))
    });
    scored.max_by_key(|(score, _)| *score).map(|(_, separator)| separator)
}

/// Where the header starts, below any title or notes.
pub(super) fn header(text: &str, separator: u8) -> Option<usize> {
    let rows = sample(text, separator);
    let Some((_, width)) = shape(&rows) else {
        return rows.iter().find(|row| !row[0].starts_with("# ")).or(rows.first()).map(offset);
    };
    let filled = |row: &StringRecord, from: usize| row.iter().skip(from).filter(|cell| !cell.trim().is_empty()).count();
    // The first column is left out, because an exported index has no name.
    let most = rows.iter().filter(|row| row.len() == width).map(|row| filled(row, 1)).max()?;
    let full = rows.iter().position(|row| filled(row, 1) >= most)?;
    let has_number = |index: usize| rows.get(index).is_some_and(|row| row.iter().any(is_number));
    if !has_number(full) && has_number(full + 1) {
        return Some(offset(&rows[full]));
    }
    // A row that is mostly filled may be a header that lacks a name, so it is never passed over on a guess.
    let is_mostly_filled = |row: &&StringRecord| filled(row, 0) * 2 > most + 1 && !row[0].starts_with("# ");
    Some(offset(rows[..full].iter().find(is_mostly_filled).unwrap_or(&rows[full])))
}
