//! The small parts of every page: colours, tables, cells and sentences.

use askama::Template;
use indexmap::IndexSet;

use crate::report::table::{Cell, Row, Table, Tone};
use crate::report::text;
use crate::results::Results;

/// Gives each arm's name one colour for the whole page.
pub struct Palette(IndexSet<String>);

impl Palette {
    const COLOURS: usize = 8;

    pub fn of(results: &Results) -> Self {
        Self(results.scenarios.iter().flat_map(|scenario| &scenario.arms).map(|arm| text::name(&arm.name)).collect())
    }

    /// Lines differ in their dashes too, so that colour is never the only sign.
    pub fn class(&self, arm: &str) -> String {
        let index = self.0.get_index_of(&text::name(arm)).unwrap_or_default();
        format!("arm{} dash{}", index % Self::COLOURS, [0, 0, 1, 2, 3, 1, 2][index % 7])
    }

    /// A table whose rows are arms.
    pub fn grid(&self, table: Table) -> Grid {
        Grid { swatches: table.rows.iter().map(|row| self.class(&row.name)).collect(), ..Grid::plain(table) }
    }
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct Grid {
    table: Table,
    /// The class of each row's swatch.
    swatches: Vec<String>,
    pub winner: Option<String>,
}

impl Grid {
    pub fn plain(table: Table) -> Self {
        Self { table: table.trimmed(), swatches: Vec::new(), winner: None }
    }

    pub fn is_empty(&self) -> bool {
        self.table.rows.is_empty()
    }

    pub fn wins(&self, row: &Row) -> bool {
        self.winner.as_ref() == Some(&row.name)
    }
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<span class="{{ self::tone(cell) }}">{{ cell.text }}</span>
{%- if !cell.aside.is_empty() %} <span class="faint">{{ cell.aside }}</span>{% endif %}"#
)]
pub struct CellHtml<'a> {
    cell: &'a Cell,
}

pub fn cell(cell: &Cell) -> CellHtml<'_> {
    CellHtml { cell }
}

pub fn tone(cell: &Cell) -> &'static str {
    match cell.tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Open => "open",
    }
}

/// A sentence, with what stood between backticks set as code.
#[derive(Template)]
#[template(path = "prose.html")]
pub struct Prose {
    sentence: String,
    command: Option<String>,
}

pub fn prose(sentence: &str) -> Prose {
    Prose { sentence: text::sentence(sentence), command: None }
}

pub fn step(sentence: &text::Sentence) -> Prose {
    Prose { sentence: sentence.text.clone(), command: sentence.command.clone() }
}
