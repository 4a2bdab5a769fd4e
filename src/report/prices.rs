//! The price book, for a terminal.

use rust_decimal::Decimal;

use super::layout::figures::{count, short};
use super::layout::text::printable;
use crate::cost::catalog::{Model, PriceBook};

pub fn prices(book: &PriceBook) -> String {
    let width = book.models.keys().map(|id| id.chars().count()).max().unwrap_or(0);
    let row = |id: &str, rates: [String; 5], notes: &str| {
        let rates: String = rates.iter().map(|rate| format!(" {rate:>7}")).collect();
        format!("{id:width$}{rates}  {notes}").trim_end().to_owned()
    };
    let overrides = book.overridden_by.as_ref().map(|file| format!(", with {file} over it")).unwrap_or_default();
    let mut lines = vec![
        format!(
            "Price book of {}{overrides}. US dollars per million tokens.\nThe middle columns are for the cache: a write that lasts so long, and a read.\n",
            book.date
        ),
        row("model", ["input", "5 min", "1 hour", "read", "output"].map(str::to_owned), "notes"),
    ];
    for (id, model) in &book.models {
        let rates = [model.input, model.cache_write_5m, model.cache_write_1h, model.cache_read, model.output];
        lines.push(row(id, rates.map(rate), &notes(model)));
    }
    let container = &book.container;
    let rules = format!(
        "A container costs ${} an hour, for at least {} minutes, and {} hours a month are free. A web search costs ${}. \
         A batch multiplies token prices by {}, the US region by {}, and a cloud's regional route by {}. OpenAI's two \
         kinds of cache write last 30 minutes and 12 hours.",
        container.usd_per_hour,
        container.minimum_minutes,
        count(container.free_hours_per_month),
        book.web_search_usd,
        book.batch_multiplier,
        book.us_region_multiplier,
        book.regional_multiplier,
    );
    lines.push(format!("\n{}", textwrap::fill(&rules, 80)));
    printable(&lines.join("\n"))
}

fn rate(rate: Option<Decimal>) -> String {
    rate.map_or("-".to_owned(), |rate| format!("{:.*}", rate.normalize().scale().max(2) as usize, rate))
}

fn notes(model: &Model) -> String {
    let is_retired = model.retired == Some(true);
    let notes = [
        is_retired.then(|| "retired".to_owned()),
        model.retires.map(|date| format!("retires {date}")),
        (model.programmatic == Some(false) && !is_retired).then(|| "no calls from code".to_owned()),
        model.fast.map(|factor| format!("fast mode {factor}x")),
        model.long_prompt.map(|long| format!("{}x past {} tokens", long.multiplier, short(long.over as f64))),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
