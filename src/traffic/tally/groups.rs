//! Groups the cost by day, model and file, on whole numbers and exact decimals.

use std::cmp::Reverse;

use jiff::civil::Date;
use polars::prelude::{Column, DataFrame, Int128Chunked, IntoColumn, NewChunkedArray, PolarsResult};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::accounts::Accounts;
use crate::cost::billing::Counts;
use crate::cost::catalog::PriceBook;
use crate::results::{By, Group};

const MONEY_PLACES: u32 = 12;

type Quantity = (&'static str, fn(&Counts) -> Decimal);

const QUANTITIES: [Quantity; 6] = [
    ("requests", |counts| counts.requests),
    ("input", |counts| counts.input_tokens),
    ("writes", |counts| counts.cache_write_5m_tokens + counts.cache_write_1h_tokens),
    ("reads", |counts| counts.cache_read_tokens),
    ("output", |counts| counts.output_tokens),
    ("unpriced", |counts| u8::from(counts.cost_usd.is_none()).into()),
];

/// What one model was used for on one day in one file.
struct Cell {
    day: Option<String>,
    model: String,
    file: String,
    quantities: [Option<i64>; 6],
    /// In units of the last decimal place.
    cost: Option<i128>,
}

pub struct Groups {
    keys: Vec<By>,
    cells: Vec<Cell>,
}

impl Groups {
    pub fn by(keys: &[By]) -> Self {
        let keys = [By::Day, By::Model, By::File].into_iter().filter(|key| keys.contains(key)).collect();
        Self { keys, cells: Vec::new() }
    }

    pub fn add(&mut self, book: &PriceBook, file: &str, day: Option<Date>, accounts: &Accounts) {
        if self.keys.is_empty() {
            return;
        }
        for (model, counts) in accounts.by_model(book) {
            self.cells.push(Cell {
                day: day.map(|day| day.to_string()),
                model: model.clone(),
                file: file.to_owned(),
                quantities: QUANTITIES.map(|(_, quantity)| quantity(&counts).to_i64()),
                cost: counts.cost_usd.and_then(|usd| usd.checked_mul(10_i64.pow(MONEY_PLACES).into())?.to_i128()),
            });
        }
    }

    fn frame(&self) -> PolarsResult<DataFrame> {
        let text = |key: By, of: fn(&Cell) -> Option<&str>| {
            Column::new(key.name().into(), self.cells.iter().map(of).collect::<Vec<_>>())
        };
        let costs = Int128Chunked::from_iter_options("cost".into(), self.cells.iter().map(|cell| cell.cost));
        let mut columns = vec![
            text(By::Day, |cell| cell.day.as_deref()),
            text(By::Model, |cell| Some(&cell.model)),
            text(By::File, |cell| Some(&cell.file)),
            costs.into_decimal_unchecked(38, MONEY_PLACES as usize).into_column(),
        ];
        for (index, (name, _)) in QUANTITIES.into_iter().enumerate() {
            columns.push(Column::new(
                name.into(),
                self.cells.iter().map(|cell| cell.quantities[index]).collect::<Vec<_>>(),
            ));
        }
        DataFrame::new_infer_height(columns)
    }

    /// The groups, with days in their order and otherwise the dearest first.
    pub fn sum(&self) -> PolarsResult<Vec<Group>> {
        if self.cells.is_empty() {
            return Ok(Vec::new());
        }
        let frame = self.frame()?;
        let grouped = frame.group_by_stable(self.keys.iter().map(|key| key.name()))?;
        #[expect(deprecated, reason = "its successor needs polars' lazy engine, which would double the build's time")]
        let sums = grouped.select(QUANTITIES.map(|(name, _)| name).into_iter().chain(["cost"])).sum()?;
        let mut groups = Vec::new();
        for row in 0..sums.height() {
            let key = |key: By| Some(sums.column(key.name()).ok()?.str().ok()?.get(row)?.to_owned());
            let count =
                |name| PolarsResult::Ok(sums.column(&format!("{name}_sum"))?.i64()?.get(row).unwrap_or(0) as u64);
            let cost = sums.column("cost_sum")?.decimal()?.physical().get(row);
            let cost = cost.and_then(|units| Decimal::try_from_i128_with_scale(units, MONEY_PLACES).ok());
            groups.push(Group {
                day: key(By::Day),
                model: key(By::Model),
                file: key(By::File),
                requests: count("requests")?,
                input_tokens: count("input")?,
                cache_write_tokens: count("writes")?,
                cache_read_tokens: count("reads")?,
                output_tokens: count("output")?,
                cost_usd: if count("unpriced")? == 0 { cost.map(|usd| usd.normalize()) } else { None },
            });
        }
        groups.sort_by_key(|group| {
            (group.day.is_none(), group.day.clone(), Reverse(group.cost_usd.unwrap_or(Decimal::MAX)))
        });
        Ok(groups)
    }
}
