//! Tables and sentences for a terminal or a CI log. The verdict comes last, where the eye stops.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::table::{Cell, Table, Tone};
use super::text::{self, LISTED, Sentence, first_of};
use super::{tables, words};
use crate::results::{Results, ScenarioResult};

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();
const GAP: &str = "  ";
/// More would push the figures off the screen.
const MOST_JSON_LINES: usize = 40;

pub fn results(results: &Results, width: usize) -> String {
    let mut screen = Screen::new(width);
    match results.scenarios.as_slice() {
        [scenario] => one_scenario(&mut screen, results, scenario),
        _ => several_scenarios(&mut screen, results),
    }
    let (basis, legend) = (words::costs_are(&results.scenarios), words::legend(&results.scenarios));
    let small_print = [&basis, &legend, words::simulated_notice(results), &words::prices(&results.prices)];
    screen.paragraph(&small_print.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" "), FAINT);
    screen.list("Notes", first_of(LISTED, results.notes.iter().cloned()), PLAIN);
    screen.list("Break-even", words::break_evens(results, LISTED), PLAIN);
    screen.list("Next", words::next_steps(results, 3), PLAIN);
    screen.list("", words::failures(results, LISTED), style(Tone::Bad));
    first_differences(&mut screen, results);
    screen.gap();
    screen.paragraph(&results.summary, BOLD);
    screen.text
}

/// What changed in each stale scenario. The lines are not wrapped, so that they can be compared by eye.
fn first_differences(screen: &mut Screen, results: &Results) {
    let differences = results.scenarios.iter().filter_map(|scenario| {
        let mut failed = scenario.setup.stale.iter().filter(|stale| !stale.tolerated);
        Some((&scenario.label, failed.find_map(|stale| stale.difference.as_ref())?))
    });
    for (label, difference) in differences.take(LISTED) {
        screen.gap();
        screen.paragraph(&format!("First difference in {}", text::name(label)), BOLD);
        for line in text::printable(difference).lines() {
            screen.line(&format!("{GAP}{}", paint(line, PLAIN)));
        }
    }
}

fn one_scenario(screen: &mut Screen, results: &Results, scenario: &ScenarioResult) {
    screen.heading(&[text::name(&scenario.label).into(), words::verdict(&scenario.verdict)]);
    screen.paragraph(&words::provenance(scenario), FAINT);
    screen.table(tables::cost(scenario, results.objective));
    screen.table(tables::usage(scenario));
    screen.table(tables::month(scenario).table);
    let routing = scenario.routing.iter().map(|routing| &routing.summary);
    screen.list("Why", scenario.explanation.iter().take(3).chain(routing).cloned().collect::<Vec<_>>(), PLAIN);
    screen.list("Try", first_of(3, scenario.advice.iter().cloned()), PLAIN);
    screen.list("Caveats", first_of(LISTED, words::notes(scenario).into_iter()), PLAIN);
    screen.gap();
    winning_tools(screen, scenario);
}

/// JSON cannot be wrapped, so it is printed only if it fits the screen.
fn winning_tools(screen: &mut Screen, scenario: &ScenarioResult) {
    let Some((winner, json)) = words::winning_tools(scenario) else { return };
    let title = format!("The `tools` to send for {winner}");
    // A CI log may take `##` for a command. Unlike the space that `paint` adds, an escape leaves the value as it is.
    let json = json.replace("##", r"\u0023\u0023");
    if json.lines().count() <= MOST_JSON_LINES && json.lines().all(|line| display_width(line) <= screen.width) {
        screen.paragraph(&title, BOLD);
        for line in json.lines() {
            screen.line(line);
        }
    } else {
        screen.paragraph(&format!("{title} are in index.html, ready to paste."), PLAIN);
    }
    screen.gap();
}

fn several_scenarios(screen: &mut Screen, results: &Results) {
    let origin = words::shared_origin(results);
    let label = |scenario: &ScenarioResult, remark: String| Cell::from(text::name(&scenario.label)).beside(remark);
    let own_origin = |scenario| if origin.is_some() { String::new() } else { words::origin(scenario) };
    let with_basis = |scenario| {
        label(scenario, format!("{} {}", own_origin(scenario), words::basis(scenario)).trim_start().to_owned())
    };
    let scenarios = || results.scenarios.iter();
    let title = super::figures::counted(results.scenarios.len(), "scenario");
    screen.heading(&[Cell::from(title).beside(origin.clone().unwrap_or_default())]);
    screen.table(Table::grouped(scenarios().map(|each| (vec![label(each, own_origin(each))], tables::usage(each)))));
    screen.table(Table::grouped(scenarios().map(|each| (vec![with_basis(each)], tables::month(each).table))));
    screen.table(tables::suite(results));
    screen.table(Table::grouped(scenarios().map(|each| {
        (vec![label(each, own_origin(each)), words::verdict(&each.verdict)], tables::cost(each, results.objective))
    })));
    screen.gap();
    if scenarios().any(|each| words::winning_tools(each).is_some()) {
        screen.paragraph("Each winner's `tools` are in index.html, ready to paste.", PLAIN);
        screen.gap();
    }
}

pub fn style(tone: Tone) -> Style {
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
pub struct Screen {
    pub text: String,
    width: usize,
}

impl Screen {
    pub fn new(width: usize) -> Self {
        Self { text: String::new(), width: width.clamp(40, 120) }
    }

    fn line(&mut self, line: &str) {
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

    fn heading(&mut self, cells: &[Cell]) {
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
        let indent = if table.rows.iter().any(|row| !row.heading.is_empty()) { GAP } else { "" };
        let names = table.rows.iter().map(|row| indent.len() + display_width(&row.name));
        let names_width = names.fold(display_width(&table.corner), usize::max).min(room);
        let set = |screen: &mut Self, indent: &str, name: &str, cells: &[Cell], base: Style| {
            let mut line = format!("{indent}{}", paint(name, base));
            if display_width(&line) > names_width {
                screen.wrap(name, indent, indent, base);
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
        set(self, "", &table.corner, &titles, FAINT);
        for row in &table.rows {
            if !row.heading.is_empty() {
                self.heading(&row.heading);
            }
            set(self, indent, &row.name, &row.cells, PLAIN);
        }
    }
}
