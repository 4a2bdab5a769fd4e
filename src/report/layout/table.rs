//! A table of text, which the terminal, Markdown and HTML each set in their own way.

use super::text;

/// What a verdict's word means. Nothing else has a colour.
#[derive(Clone, Copy, Default)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
    Open,
}

#[derive(Default)]
pub struct Cell {
    pub text: String,
    /// Bounds or a remark, set more faintly.
    pub aside: String,
    pub tone: Tone,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A figure that does not apply leaves its cell empty.
impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(figure: Option<T>) -> Self {
        figure.map(T::into).unwrap_or_default()
    }
}

impl Cell {
    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub fn beside(self, aside: Option<String>) -> Self {
        Self { aside: aside.unwrap_or_default(), ..self }
    }

    /// The text and its aside together.
    pub fn plain(&self) -> String {
        if self.aside.is_empty() { self.text.clone() } else { format!("{} {}", self.text, self.aside) }
    }
}

pub struct Column {
    pub title: String,
    /// Figures are set flush right, and words flush left.
    pub figures: bool,
}

pub struct Row {
    pub name: String,
    pub cells: Vec<Cell>,
}

/// Named rows. Every text in it is printable and on one line.
#[derive(Default)]
pub struct Table {
    /// What stands above the names.
    pub corner: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// Says how many rows were left out; empty if none were.
    pub footnote: String,
}

impl Table {
    /// Starts a table with a row for each item.
    pub fn of<'a, T>(corner: &str, items: &'a [T], name: impl Fn(&T) -> String) -> Builder<'a, T> {
        Self::of_first(items.len(), corner, items, name)
    }

    /// Starts a table with a row for each of the first `most` items.
    pub fn of_first<'a, T>(most: usize, corner: &str, all: &'a [T], name: impl Fn(&T) -> String) -> Builder<'a, T> {
        let items = at_most(most, all);
        let row = |item| Row { name: text::name(&name(item)), cells: Vec::new() };
        let (rows, footnote) =
            (items.iter().map(row).collect(), text::more(all.len() - items.len()).unwrap_or_default());
        Builder { items, table: Self { corner: text::name(corner), columns: Vec::new(), rows, footnote } }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }
}

/// Adds columns to a table, each as a function of a row's item.
pub struct Builder<'a, T> {
    items: &'a [T],
    pub table: Table,
}

impl<T> Builder<'_, T> {
    pub fn figures<C: Into<Cell>>(self, title: &str, cell: impl Fn(&T) -> C) -> Self {
        self.column(title, true, &|item| cell(item).into())
    }

    pub fn words<C: Into<Cell>>(self, title: &str, cell: impl Fn(&T) -> C) -> Self {
        self.column(title, false, &|item| cell(item).into())
    }

    /// A column in which no row has anything to say is left out.
    fn column(mut self, title: &str, figures: bool, cell: &dyn Fn(&T) -> Cell) -> Self {
        let cells: Vec<Cell> = self.items.iter().map(cell).collect();
        if cells.iter().any(|cell| !cell.text.is_empty()) {
            self.table.columns.push(Column { title: text::name(title), figures });
            for (row, cell) in self.table.rows.iter_mut().zip(cells) {
                row.cells.push(Cell { text: text::sentence(&cell.text), ..cell });
            }
        }
        self
    }
}

/// The first items of a list that may be too long to show.
pub fn at_most<T>(most: usize, items: &[T]) -> &[T] {
    &items[..items.len().min(most)]
}
