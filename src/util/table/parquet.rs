//! Reads Parquet one row group at a time, so that the limits hold before the whole file is unpacked.

use std::io::{self, Cursor, Read, Write};

use jiff::{SignedDuration, civil};
use polars_arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, ListArray, Utf8ViewArray};
use polars_arrow::datatypes::{ArrowDataType, Field, TimeUnit};
use polars_compute::cast::{cast_default, primitive_to_primitive};
use polars_error::PolarsError;
use polars_parquet::read::{BasicDecompressor, PageReader, column_iter_to_arrays, infer_schema, read_metadata};

use super::number;
use super::rows::{MOST_BYTES, Table, check_bytes, check_size, write_string};
use crate::util::problem::{Problem, Result};
use crate::util::worker;

/// Writes the JSON of a column's value in one row, which is not null.
type Writer = Box<dyn Fn(usize, &mut Vec<u8>)>;

/// The job of a worker that unpacks a Parquet file.
pub const PARQUET_JOB: &str = "parquet";

/// A worker unpacks the file, because polars trusts the lengths in it, and aborts or panics if they are damaged.
pub(super) fn read(bytes: Vec<u8>) -> Result<Table> {
    let undecodable = || damaged("its data cannot be decoded");
    let Some(program) = worker::named_program() else {
        return std::panic::catch_unwind(|| unpack(&bytes)).unwrap_or_else(|_| Err(undecodable()));
    };
    let output = worker::spawn(program, PARQUET_JOB).and_then(|mut child| {
        child.stdin.take().expect("it is piped").write_all(&bytes)?;
        drop(bytes);
        child.wait_with_output()
    });
    let output = output.map_err(|error| Problem::new(format!("the worker that reads Parquet failed: {error}")))?;
    let mut lines = output.stdout.split(|byte| *byte == b'\n');
    let header = lines.next().filter(|_| output.status.success()).and_then(|line| serde_json::from_slice(line).ok());
    let header: Header = header.ok_or_else(undecodable)?;
    let (columns, rows) = header.map_err(|(message, help)| Problem { help, ..Problem::new(message) })?;
    let mut table = Table { columns, ..Table::default() };
    for _ in 0..rows {
        for (column, cell) in (0..table.columns.len()).zip(&mut lines) {
            table.values.extend(cell);
            table.end_cell(column)?;
        }
        table.end_row()?;
    }
    Ok(table)
}

/// A worker's first line: the columns and the number of rows, or a problem and its help. Each cell then has a line.
type Header = Result<(Vec<String>, usize), (String, Option<String>)>;

/// The worker's side: the file on stdin, and its table on stdout.
pub fn serve_parquet() -> io::Result<()> {
    worker::limit_memory(16 * MOST_BYTES);
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let (header, table): (Header, _) = match unpack(&bytes) {
        Ok(table) => (Ok((table.columns.clone(), table.len())), table),
        Err(problem) => (Err((problem.message, problem.help)), Table::default()),
    };
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    serde_json::to_writer(&mut out, &header)?;
    for cell in 0..table.cells.len() {
        out.write_all(b"\n")?;
        out.write_all(table.value(cell))?;
    }
    out.flush()
}

fn damaged(cause: impl std::fmt::Display) -> Problem {
    Problem::new(format!("the file is not whole Parquet: {cause}")).help("export it again")
}

fn unpack(bytes: &[u8]) -> Result<Table> {
    let mut metadata = read_metadata(&mut Cursor::new(bytes)).map_err(damaged)?;
    // Without the writer's own notes on types, a categorical column is plain text.
    metadata.key_value_metadata = None;
    let schema = infer_schema(&metadata).map_err(damaged)?;
    let groups = &metadata.row_groups;
    let chunks = || groups.iter().flat_map(|group| group.parquet_columns());
    let rows = groups.iter().map(|group| group.num_rows()).fold(0, usize::saturating_add);
    check_size(rows, schema.len(), chunks().map(|chunk| chunk.num_values() as usize).fold(0, usize::saturating_add))?;
    check_bytes(chunks().map(|chunk| chunk.uncompressed_size() as u64).fold(0, u64::saturating_add))?;

    let mut table = Table { columns: schema.iter_names().map(ToString::to_string).collect(), ..Table::default() };
    for group in groups {
        let column = |field: &Field| {
            let (mut pages, mut types) = (Vec::new(), Vec::new());
            for chunk in group.columns_under_root_iter(&field.name).into_iter().flatten() {
                let range = chunk.byte_range();
                let data =
                    bytes.get(range.start as usize..range.end as usize).ok_or_else(|| damaged("it is cut short"))?;
                let reader = PageReader::new(Cursor::new(data.to_vec().into()), chunk, Vec::new(), MOST_BYTES as usize);
                pages.push(BasicDecompressor::new(reader, Vec::new()));
                types.push(&chunk.descriptor().descriptor.primitive_type);
            }
            let (arrays, _) = column_iter_to_arrays(pages, types, field.clone(), None).map_err(damaged)?;
            let writers = arrays.iter().map(|array| Ok((array.len(), nullable(array)?)));
            writers.collect::<Result<Vec<_>, PolarsError>>().map_err(|_| unsupported(field))
        };
        let columns = schema.iter_values().map(column).collect::<Result<Vec<_>>>()?;
        let mut cells: Vec<_> = (columns.iter())
            .map(|arrays| arrays.iter().flat_map(|(length, write)| (0..*length).map(move |row| (write, row))))
            .collect();
        for _ in 0..group.num_rows() {
            for (column, cells) in cells.iter_mut().enumerate() {
                let (write, row) = cells.next().ok_or_else(|| damaged("a column lacks rows"))?;
                write(row, &mut table.values);
                table.end_cell(column)?;
            }
            table.end_row()?;
        }
    }
    Ok(table)
}

fn unsupported(field: &Field) -> Problem {
    Problem::new(format!("the column `{}` holds structs, maps or another type that a table cannot have", field.name))
        .help("flatten or drop that column, or save the table as JSON Lines")
}

fn nullable(array: &ArrayRef) -> Result<Writer, PolarsError> {
    let (write, array) = (writer(array)?, array.clone());
    Ok(Box::new(move |row, json| if array.is_null(row) { json.extend(b"null") } else { write(row, json) }))
}

fn downcast<T: 'static>(array: &ArrayRef) -> Result<&T, PolarsError> {
    array.as_any().downcast_ref().ok_or_else(|| PolarsError::SchemaMismatch("unexpected array".into()))
}

fn cast<T: Clone + 'static>(array: &ArrayRef, to: &ArrowDataType) -> Result<T, PolarsError> {
    downcast::<T>(&cast_default(&**array, to)?).cloned()
}

fn writer(array: &ArrayRef) -> Result<Writer, PolarsError> {
    use ArrowDataType as Type;
    Ok(match array.dtype() {
        Type::Null => Box::new(|_, json| json.extend(b"null")),
        Type::Boolean => {
            let values = cast::<BooleanArray>(array, &Type::Boolean)?;
            Box::new(move |row, json| json.extend(if values.value(row) { "true" } else { "false" }.as_bytes()))
        }
        Type::LargeList(_) => {
            let lists = downcast::<ListArray<i64>>(array)?.clone();
            let write = nullable(lists.values())?;
            Box::new(move |row, json| {
                let (start, end) = lists.offsets().start_end(row);
                json.push(b'[');
                for item in start..end {
                    if json.len() as u64 > MOST_BYTES {
                        break;
                    }
                    json.extend((item > start).then_some(b','));
                    write(item, json);
                }
                json.push(b']');
            })
        }
        Type::BinaryView | Type::Binary | Type::LargeBinary | Type::FixedSizeBinary(_) => {
            let values = cast::<BinaryViewArray>(array, &Type::BinaryView)?;
            let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
            Box::new(move |row, json| match str::from_utf8(values.value(row)) {
                Ok(text) => write_string(json, text),
                Err(_) => write_string(json, &hex(values.value(row))),
            })
        }
        &Type::Decimal(_, scale) => {
            let units = integers(array)?;
            Box::new(move |row, json| write_number(json, &format!("{}e-{scale}", units[row])))
        }
        Type::Date32 | Type::Date64 | Type::Timestamp(..) | Type::Time32(_) | Type::Time64(_) => {
            let (ticks, kind) = (integers(array)?, array.dtype().clone());
            Box::new(move |row, json| match iso_8601(ticks[row], &kind) {
                Some(text) => write_string(json, &text),
                None => json.extend(ticks[row].to_string().as_bytes()),
            })
        }
        kind => {
            let values = cast::<Utf8ViewArray>(array, &Type::Utf8View)?;
            let write = if kind.is_numeric() { write_number } else { write_string };
            Box::new(move |row, json| write(json, values.value(row)))
        }
    })
}

/// JSON has no NaN or infinity.
fn write_number(json: &mut Vec<u8>, text: &str) {
    json.extend(number::from_json(text).as_deref().unwrap_or("null").as_bytes());
}

/// The integers behind a decimal, a date or a time.
fn integers(array: &ArrayRef) -> Result<Vec<i128>, PolarsError> {
    let wide = &ArrowDataType::Int128;
    let values = (downcast(array).map(|values| primitive_to_primitive::<i32, i128>(values, wide)))
        .or_else(|_| downcast(array).map(|values| primitive_to_primitive::<i64, i128>(values, wide)))
        .or_else(|_| downcast(array).map(|values| primitive_to_primitive::<i128, i128>(values, wide)))?;
    Ok(values.values().as_slice().to_vec())
}

fn iso_8601(ticks: i128, kind: &ArrowDataType) -> Option<String> {
    use ArrowDataType as Type;
    let span = |unit: &TimeUnit| {
        let nanoseconds = match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
        SignedDuration::try_from_nanos_i128(ticks * nanoseconds)
    };
    let moment = |span| civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add::<SignedDuration>(span).ok();
    Some(match kind {
        Type::Date32 => moment(SignedDuration::from_hours(ticks as i64 * 24))?.date().to_string(),
        Type::Date64 => moment(span(&TimeUnit::Millisecond)?)?.date().to_string(),
        Type::Timestamp(unit, None) => moment(span(unit)?)?.to_string(),
        Type::Timestamp(unit, Some(_)) => format!("{}Z", moment(span(unit)?)?),
        Type::Time32(unit) | Type::Time64(unit) => moment(span(unit)?)?.time().to_string(),
        _ => return None,
    })
}
