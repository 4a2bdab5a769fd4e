//! Sets a document as a comment on a pull request.

use super::document::{Block, Document, Emphasis};
use super::table::{Cell, Table};
use super::text::{self, Sentence};

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST: usize = 60_000;

/// Joins as many parts as fit in a comment. `json` names the file that has the rest.
pub fn comment(parts: impl Iterator<Item = String>, json: &str) -> String {
    let mut comment = String::new();
    for part in parts {
        if comment.len() + part.len() > LONGEST {
            comment += &format!("The rest does not fit in a comment; {json} has all of it.");
            break;
        }
        comment += &(part + "\n\n");
    }
    format!("{}\n", comment.trim_end())
}

pub fn blocks(document: &Document) -> impl Iterator<Item = String> {
    document.0.iter().map(|block| match block {
        Block::Section(title) => format!("## {}", escape(title)),
        Block::Verdict { scenario, verdict } => format!("### {}: {}", escape(scenario), escape(&verdict.text)),
        Block::Paragraph { text, emphasis: Emphasis::Plain, .. } => prose(text),
        Block::Paragraph { text, emphasis: Emphasis::Faint, .. } => format!("<sub>{}</sub>", prose(text)),
        Block::Paragraph { text, .. } => format!("**{}**", prose(text)),
        Block::List { title, items, .. } => {
            let title = if title.is_empty() { String::new() } else { format!("**{}**\n\n", escape(title)) };
            title + &items.iter().map(item).collect::<Vec<_>>().join("\n")
        }
        Block::Table(rows) => table(rows),
        Block::Code(code) => textwrap::indent(code, "    "),
    })
}

fn item(Sentence { text, command }: &Sentence) -> String {
    match command {
        Some(command) if command.contains('`') => format!("- {} {}", prose(text), escape(command)),
        Some(command) => format!("- {} `{command}`", prose(text)),
        None => format!("- {}", prose(text)),
    }
}

fn table(table: &Table) -> String {
    let line = |first: &str, rest: Vec<String>| format!("| {first} | {} |", rest.join(" | "));
    let titles = table.columns.iter().map(|column| escape(&column.title)).collect();
    let rules = table.columns.iter().map(|column| if column.figures { "--:" } else { ":--" }.into()).collect();
    let cells = |cells: &[Cell]| cells.iter().map(|cell| escape(&cell.plain())).collect();
    let rows = table.rows.iter().map(|row| line(&escape(&row.name), cells(&row.cells)));
    let lines = [line(&escape(&table.corner), titles), line(":--", rules)].into_iter().chain(rows);
    format!("{}\n\n{}", lines.collect::<Vec<_>>().join("\n"), table.footnote).trim_end().to_owned()
}

/// A sentence, with its commands kept as code.
fn prose(sentence: &str) -> String {
    let sentence = text::sentence(sentence);
    let span = |(text, is_code): (&str, bool)| if is_code { format!("`{text}`") } else { escape(text) };
    text::spans(&sentence).into_iter().map(span).collect()
}

/// One line of text that makes no markup, link, mention, reference or emoji.
fn escape(line: &str) -> String {
    // GitHub finds mentions and addresses after it has parsed the Markdown, so a backslash would not stop them.
    const BREAK: char = '\u{200b}';
    let mut safe = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + c.len_utf8()..]);
        let follows =
            |word: &str| before.get(at.saturating_sub(word.len())..).is_some_and(|end| end.eq_ignore_ascii_case(word));
        let before_digit = after.starts_with(|c: char| c.is_ascii_digit());
        let before_space = after.is_empty() || after.starts_with(' ');
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '#' => true,
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            '$' => !before_digit,
            '(' => follows("]"),
            '-' | '+' => at == 0 && !before_digit,
            '.' | ')' => at > 0 && before_space && before.bytes().all(|byte| byte.is_ascii_digit()),
            _ => false,
        };
        match c {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            _ if is_markup => safe.extend(['\\', c]),
            '.' if follows("www") => safe.extend([BREAK, c]),
            _ => safe.push(c),
        }
        if (matches!(c, '@' | '#' | ':') && !before_space) || (c == '-' && follows("gh")) {
            safe.push(BREAK);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ordinary_sentence_is_left_as_it_is() {
        let sentence = "get_rows costs $31.20 (-63%, simulated): run `callcost run a_b.yaml --live`.";
        assert_eq!(prose(sentence), sentence);
    }

    #[test]
    fn markup_mentions_and_addresses_are_defused() {
        let shown = |text| prose(text).replace('\u{200b}', "^");
        assert_eq!(shown("@team #12 GH-3 :x:"), "@^team \\#^12 GH-^3 :^x:");
        assert_eq!(
            shown("![a](http://example.com) www.example.com"),
            "!\\[a\\]\\(http:^//example.com) www^.example.com"
        );
        assert_eq!(shown("- <b>|*a*\n_b_ `"), "\\- &lt;b&gt;\\|\\*a\\* \\_b\\_ \\`");
    }
}
