//! The price book, for a terminal.

use rust_decimal::Decimal;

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
        format!("Price book of {}{overrides}. US dollars per million tokens.\n", book.date),
        row("model", ["input", "5m wr.", "1h wr.", "read", "output"].map(str::to_owned), "notes"),
    ];
    for (id, model) in &book.models {
        let rates = [model.input, model.cache_write_5m, model.cache_write_1h, model.cache_read, model.output];
        lines.push(row(id, rates.map(rate), &notes(model)));
    }
    let container = &book.container;
    lines.push(format!(
        "\nA container costs ${} an hour, for at least {} minutes; {} hours a month are\nfree. A web search costs ${}. Batch multiplies tokens by {}, the US region by {},\nand a cloud's regional route by {}. OpenAI's cache writes last 30 minutes or 12 hours.",
        container.usd_per_hour, container.minimum_minutes, container.free_hours_per_month, book.web_search_usd, book.batch_multiplier, book.us_region_multiplier, book.regional_multiplier,
    ));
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
        model.long_prompt.map(|long| format!("{}x over {}", long.multiplier, long.over)),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
