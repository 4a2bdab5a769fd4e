//! Sets tables and sentences within a terminal's width.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::table::{Cell, Table, Tone};
use super::text::{self, Sentence};

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
pub const GAP: &str = "  ";

pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Open => AnsiColor::Yellow.on_default(),
    }
}

pub fn paint(text: &str, style: Style) -> String {
    // CI systems take `::name::`, `##[name]` and `##vso[name]` in a log as commands.
    let text = text.replace("##", "# #").replace("##", "# #");
    let text = if text.trim_start().starts_with("::") { text.replacen("::", ": :", 1) } else { text };
    format!("{style}{text}{style:#}")
}

fn paint_cell(cell: &Cell, base: Style) -> String {
    let text = paint(&cell.text, style(cell.tone).effects(base.get_effects()));
    if cell.aside.is_empty() { text } else { format!("{text} {}", paint(&cell.aside, FAINT)) }
}

/// Lines of at most `width` columns, but for commands, which stay whole so that they can be copied.
pub struct Screen {
    pub text: String,
    width: usize,
}

impl Screen {
    pub fn new(width: usize) -> Self {
        Self { text: String::new(), width: width.clamp(40, 120) }
    }

    pub fn line(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn wrap(&mut self, text: &str, first: &str, later: &str, style: Style) {
        let options = Options::new(self.width - later.len())
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(text, options).iter().enumerate().filter(|(_, line)| !line.is_empty()) {
            self.line(&format!("{}{}", if index == 0 { first } else { later }, paint(line, style)));
        }
    }

    pub fn paragraph(&mut self, text: &str, style: Style) {
        self.wrap(&text::sentence(text), "", "", style);
    }

    pub fn list(&mut self, title: &str, items: Vec<impl Into<Sentence>>, style: Style) {
        if items.is_empty() {
            return;
        }
        self.gap();
        self.paragraph(title, BOLD);
        for item in items {
            let Sentence { text, command } = item.into();
            self.wrap(&text, "- ", GAP, style);
            if let Some(command) = command {
                self.line(&format!("    {}", paint(&command, PLAIN)));
            }
        }
    }

    pub fn heading(&mut self, cells: &[Cell]) {
        let line = cells.iter().map(|cell| paint_cell(cell, BOLD)).collect::<Vec<_>>().join(": ");
        if display_width(&line) <= self.width {
            return self.line(&line);
        }
        for cell in cells.iter() {
            self.paragraph(&cell.plain(), style(cell.tone).bold());
        }
    }

    /// Sets a table. Columns that do not fit continue in a second one, and a long name gets its own line.
    pub fn table(&mut self, table: Table) {
        const NARROWEST_NAMES: usize = 8;
        let table = table.trimmed();
        let width_of = |index: usize| {
            let cells = table.rows.iter().map(|row| display_width(&row.cells[index].plain()));
            cells.fold(display_width(&table.columns[index].title), usize::max)
        };
        let mut rest: Vec<(usize, usize)> = (0..table.columns.len()).map(|index| (index, width_of(index))).collect();
        while !rest.is_empty() {
            let span = |count: usize| rest[..count].iter().map(|(_, width)| GAP.len() + width).sum::<usize>();
            let fitting = (2..=rest.len()).take_while(|&count| span(count) + NARROWEST_NAMES <= self.width).count() + 1;
            let room = self.width.saturating_sub(span(fitting));
            self.columns(&table, &rest.drain(..fitting).collect::<Vec<_>>(), room);
        }
        self.paragraph(&table.footnote, FAINT);
    }

    fn columns(&mut self, table: &Table, columns: &[(usize, usize)], room: usize) {
        let names = table.rows.iter().map(|row| display_width(&row.name));
        let names_width = names.fold(display_width(&table.corner), usize::max).min(room);
        let set = |screen: &mut Self, name: &str, cells: &[Cell], base: Style| {
            let mut line = paint(name, base);
            if display_width(&line) > names_width {
                screen.wrap(name, "", "", base);
                line.clear();
            }
            line += &" ".repeat(names_width - display_width(&line));
            for &(index, width) in columns {
                let cell = paint_cell(&cells[index], base);
                let padding = " ".repeat(width.saturating_sub(display_width(&cell)));
                line.extend(if table.columns[index].figures { [GAP, &padding, &cell] } else { [GAP, &cell, &padding] });
            }
            screen.line(&line);
        };
        self.gap();
        let titles: Vec<Cell> = table.columns.iter().map(|column| column.title.as_str().into()).collect();
        set(self, &table.corner, &titles, FAINT);
        for row in &table.rows {
            set(self, &row.name, &row.cells, PLAIN);
        }
    }
}
