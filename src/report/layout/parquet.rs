//! A sheet as Parquet.

use std::path::Path;

use polars_arrow::array::{ArrayRef, PrimitiveArray, Utf8ViewArray};
use polars_arrow::datatypes::{ArrowDataType, ArrowSchema, Field as Column};
use polars_arrow::record_batch::RecordBatch;
use polars_error::PolarsResult;
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, StatisticsOptions, Version, WriteOptions, row_group_iter,
};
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
    let labels = labels.iter().map(|texts| Utf8ViewArray::from_slice(texts).boxed());
    let numbers = sheet.numbers.iter().zip(&numbers).map(|(name, values)| numeric(name, values));
    let arrays: Vec<ArrayRef> = labels.chain(numbers).collect();
    let names = sheet.labels.iter().chain(&sheet.numbers);
    let schema = names.zip(&arrays).map(|(&name, array)| Column::new(name.into(), array.dtype().clone(), true));
    one_row_group(schema.collect(), arrays)
}

fn one_row_group(schema: ArrowSchema, arrays: Vec<ArrayRef>) -> PolarsResult<Vec<u8>> {
    let options = WriteOptions {
        statistics: StatisticsOptions::default(),
        version: Version::V1,
        compression: CompressionOptions::Zstd(None),
        data_page_size: None,
    };
    let mut writer = FileWriter::try_new(Vec::new(), schema.clone(), options)?;
    let (rows, encodings) = (arrays[0].len(), vec![vec![Encoding::Plain]; arrays.len()]);
    let (batch, types) =
        (RecordBatch::try_new(rows, schema.into(), arrays)?, writer.parquet_schema().fields().to_vec());
    writer.write(rows as u64, row_group_iter(batch, encodings.into(), types, options))?;
    writer.end(None)?;
    Ok(writer.into_inner())
}

/// A column's type follows from its name, so that every export has the same schema.
fn numeric(name: &str, values: &[Option<Decimal>]) -> ArrayRef {
    let values = values.iter().copied();
    if name.ends_with("_usd") {
        let units = values.map(|usd| {
            let usd = usd?.round_dp(MONEY_PLACES);
            usd.mantissa().checked_mul(10_i128.pow(MONEY_PLACES - usd.scale()))
        });
        PrimitiveArray::from_iter(units).to(ArrowDataType::Decimal(38, MONEY_PLACES as usize)).boxed()
    } else if name.ends_with("_ms") || name.ends_with("_minutes") {
        PrimitiveArray::from_iter(values.map(|time| time.map(float))).boxed()
    } else {
        PrimitiveArray::from_iter(values.map(|count| count?.to_i64())).boxed()
    }
}
