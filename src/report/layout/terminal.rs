//! Sets a document within a terminal's width.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::document::{Block, Document, Emphasis};
use super::table::{Cell, Table, Tone};
use super::text::Sentence;

const BOLD: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();
const GAP: &str = "  ";

/// The text, with ANSI styles that the caller may strip.
pub fn render(document: &Document, width: usize) -> String {
    let mut screen = Screen { text: String::new(), width: width.clamp(40, 120) };
    for block in &document.0 {
        match block {
            Block::Section(_) => {}
            Block::Verdict { scenario, verdict } => screen.verdict(scenario, verdict),
            Block::Paragraph { text, emphasis, is_attached } => {
                if !is_attached {
                    screen.gap();
                }
                screen.wrap(text, "", emphasised(*emphasis));
            }
            Block::List { title, items, emphasis } => screen.list(title, items, emphasised(*emphasis)),
            Block::Table(table) => screen.table(table),
            Block::Code(code) => {
                for line in code.lines() {
                    screen.line(&paint(line, PLAIN));
                }
            }
        }
    }
    screen.text
}

fn emphasised(emphasis: Emphasis) -> Style {
    match emphasis {
        Emphasis::Strong => BOLD,
        Emphasis::Plain => PLAIN,
        Emphasis::Faint => FAINT,
        Emphasis::Failure => style(Tone::Bad),
    }
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Open => AnsiColor::Yellow.on_default(),
    }
}

fn paint(text: &str, style: Style) -> String {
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
struct Screen {
    text: String,
    width: usize,
}

impl Screen {
    fn line(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }

    fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn wrap(&mut self, text: &str, bullet: &str, style: Style) {
        let indent = bullet.len();
        let options = Options::new(self.width - indent)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(text, options).iter().enumerate().filter(|(_, line)| !line.is_empty()) {
            self.line(&format!("{:indent$}{}", if index == 0 { bullet } else { "" }, paint(line, style)));
        }
    }

    fn list(&mut self, title: &str, items: &[Sentence], style: Style) {
        self.gap();
        self.wrap(title, "", BOLD);
        for Sentence { text, command } in items {
            self.wrap(text, "- ", style);
            if let Some(command) = command {
                self.line(&format!("    {}", paint(command, PLAIN)));
            }
        }
    }

    fn verdict(&mut self, name: &str, verdict: &Cell) {
        self.gap();
        let line = format!("{}: {}", paint(name, BOLD), paint_cell(verdict, BOLD));
        if display_width(&line) <= self.width {
            return self.line(&line);
        }
        self.wrap(name, "", BOLD);
        self.wrap(&verdict.text, "", style(verdict.tone).bold());
    }

    /// Sets a table. Columns that do not fit continue in a second one, and a long name gets its own line.
    fn table(&mut self, table: &Table) {
        const NARROWEST_NAMES: usize = 8;
        let width_of = |index: usize| {
            let cells = table.rows.iter().map(|row| display_width(&row.cells[index].plain()));
            cells.fold(display_width(&table.columns[index].title), usize::max)
        };
        let mut rest: Vec<(usize, usize)> = (0..table.columns.len()).map(|index| (index, width_of(index))).collect();
        while !rest.is_empty() {
            let span = |count: usize| rest[..count].iter().map(|(_, width)| GAP.len() + width).sum::<usize>();
            let fitting = (2..=rest.len()).take_while(|&count| span(count) + NARROWEST_NAMES <= self.width).count() + 1;
            let room = self.width.saturating_sub(span(fitting));
            self.columns(table, &rest.drain(..fitting).collect::<Vec<_>>(), room);
        }
        self.wrap(&table.footnote, "", FAINT);
    }

    fn columns(&mut self, table: &Table, columns: &[(usize, usize)], room: usize) {
        let names = table.rows.iter().map(|row| display_width(&row.name));
        let names_width = names.fold(display_width(&table.corner), usize::max).min(room);
        let set = |screen: &mut Self, name: &str, cells: &[Cell], base: Style| {
            let mut line = paint(name, base);
            if display_width(&line) > names_width {
                screen.wrap(name, "", base);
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
