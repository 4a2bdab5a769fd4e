//! What a report says, in order, before a format sets it.

use super::table::{Cell, Table};
use super::text::{self, Sentence};

#[derive(Clone, Copy, PartialEq)]
pub enum Emphasis {
    Strong,
    Plain,
    Faint,
    Failure,
}

// All the text of a block is printable.
pub enum Block {
    // A terminal leaves this heading out, since each table's corner names the table.
    Section(String),
    Verdict { scenario: String, verdict: Cell },
    Paragraph { text: String, emphasis: Emphasis, is_attached: bool },
    List { title: String, items: Vec<Sentence>, emphasis: Emphasis },
    Table(Table),
    Code(String),
}

/// Whatever is empty is left out.
#[derive(Default)]
pub struct Document(pub Vec<Block>);

impl Document {
    pub fn section(&mut self, title: &str) {
        self.0.push(Block::Section(text::sentence(title)));
    }

    pub fn paragraph(&mut self, text: &str, emphasis: Emphasis) {
        self.push_text(text, emphasis, false);
    }

    /// Adds a paragraph that belongs to the block before it, so that a terminal puts no blank line between them.
    pub fn attach(&mut self, text: &str, emphasis: Emphasis) {
        self.push_text(text, emphasis, true);
    }

    fn push_text(&mut self, text: &str, emphasis: Emphasis, is_attached: bool) {
        if !text.is_empty() {
            self.0.push(Block::Paragraph { text: text::sentence(text), emphasis, is_attached });
        }
    }

    pub fn list(&mut self, title: &str, items: Vec<Sentence>, emphasis: Emphasis) {
        if !items.is_empty() {
            self.0.push(Block::List { title: text::sentence(title), items, emphasis });
        }
    }

    pub fn table(&mut self, table: Table) {
        if !table.is_empty() {
            self.0.push(Block::Table(table));
        }
    }

    /// Adds lines that are never wrapped.
    pub fn code(&mut self, lines: &str) {
        self.0.push(Block::Code(text::printable(lines)));
    }
}
