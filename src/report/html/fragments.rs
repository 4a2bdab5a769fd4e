//! The small parts of every page: colours, tables, cells and sentences.

use askama::Template;
use indexmap::IndexSet;

use crate::report::layout::document::{Block, Document, Emphasis};
use crate::report::layout::table::{Cell, Table, Tone};
use crate::report::layout::text::{self, Sentence};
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
    pub fn grid<'a>(&'a self, table: &'a Table) -> Grid<'a> {
        Grid { palette: Some(self), ..grid(table) }
    }
}

#[derive(Template)]
#[template(path = "table.html")]
pub struct Grid<'a> {
    table: &'a Table,
    /// Gives each row the swatch of its arm.
    palette: Option<&'a Palette>,
    winner: String,
}

pub fn grid(table: &Table) -> Grid<'_> {
    Grid { table, palette: None, winner: String::new() }
}

impl Grid<'_> {
    pub fn won_by(self, arm: Option<&str>) -> Self {
        Self { winner: arm.map(text::name).unwrap_or_default(), ..self }
    }

    /// Whether its columns fit side by side on a phone, where each title may wrap.
    fn is_narrow(&self) -> bool {
        const CHARACTERS: usize = 50;
        let widths = self.table.columns.iter().enumerate().map(|(index, column)| {
            let cells = self.table.rows.iter().map(|row| row.cells[index].plain().len());
            2 + column.title.split(' ').map(str::len).chain(cells).fold(0, usize::max)
        });
        let words = self.table.rows.iter().flat_map(|row| row.name.split([' ', '-']));
        let swatch = if self.palette.is_some() { 3 } else { 0 };
        widths.sum::<usize>() + swatch + words.map(str::len).fold(8, usize::max) <= CHARACTERS
    }
}

#[derive(Template)]
#[template(path = "document.html")]
pub struct Blocks<'a> {
    all: &'a [Block],
}

pub fn blocks(document: &Document) -> Blocks<'_> {
    Blocks { all: &document.0 }
}

fn class(emphasis: &Emphasis) -> &'static str {
    match emphasis {
        Emphasis::Strong => "strong",
        Emphasis::Plain => "plain",
        Emphasis::Faint => "reading",
        Emphasis::Failure => "alert",
    }
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<span class="{{ self::tone(cell) }}">{{ self::prose(cell.text)|safe }}</span>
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
    sentence: Sentence,
}

pub fn prose(sentence: &str) -> Prose {
    Prose { sentence: sentence.to_owned().into() }
}

pub fn step(sentence: &Sentence) -> Prose {
    Prose { sentence: sentence.clone() }
}
