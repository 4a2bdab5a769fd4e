//! A sheet as Parquet.

use std::path::Path;

use polars::prelude::{Column, DataFrame, Int128Chunked, IntoColumn, NewChunkedArray, ParquetWriter, PolarsResult};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::sheet::{Field, Sheet};
use crate::util::decimal::float;
use crate::util::files;
use crate::util::problem::{Problem, Result};

const MONEY_PLACES: u32 = 12;

pub fn write(sheet: Sheet, path: &Path) -> Result<()> {
    files::write(path, &encode(sheet).map_err(|error| Problem::io("write", path, error))?)
}

fn encode(sheet: Sheet) -> PolarsResult<Vec<u8>> {
    let mut labels = vec![Vec::new(); sheet.labels.len()];
    let mut numbers = vec![Vec::new(); sheet.numbers.len()];
    for (index, field) in sheet.rows.flat_map(|row| row.into_iter().enumerate()) {
        match field {
            Field::Text(text) => labels[index].push(text),
            Field::Number(number) => numbers[index - sheet.labels.len()].push(number),
        }
    }
    let labels = sheet.labels.iter().zip(&labels).map(|(&name, texts)| {
        Column::new(name.into(), texts.iter().map(Option::as_deref).collect::<Vec<Option<&str>>>())
    });
    let numbers = sheet.numbers.iter().zip(&numbers).map(|(name, values)| numeric(name, values));
    let mut frame = DataFrame::new_infer_height(labels.chain(numbers).collect())?;
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes).finish(&mut frame)?;
    Ok(bytes)
}

/// A column's type follows from its name, so that every export has the same schema.
fn numeric(name: &str, values: &[Option<Decimal>]) -> Column {
    let values = values.iter().copied();
    if name.ends_with("_usd") {
        let units = values.map(|usd| {
            let usd = usd?.round_dp(MONEY_PLACES);
            usd.mantissa().checked_mul(10_i128.pow(MONEY_PLACES - usd.scale()))
        });
        Int128Chunked::from_iter_options(name.into(), units)
            .into_decimal_unchecked(38, MONEY_PLACES as usize)
            .into_column()
    } else if name.ends_with("_ms") || name.ends_with("_minutes") {
        Column::new(name.into(), values.map(|time| time.map(float)).collect::<Vec<_>>())
    } else {
        Column::new(name.into(), values.map(|count| count?.to_i64()).collect::<Vec<_>>())
    }
}
