//! `summary.md`: a pull request comment. It holds no prompt, result, answer or tool definition.

use super::adoption::Adoption;
use super::table::{Cell, Table};
use super::text::{self, LISTED, Sentence, first_of};
use super::{lead, tables, words};
use crate::results::{Results, ScenarioResult};

/// GitHub refuses a comment of more than 65,536 characters.
pub(super) const LONGEST: usize = 60_000;

pub fn summary(results: &Results) -> String {
    let simulated = Some(words::simulated_notice(results)).filter(|notice| !notice.is_empty());
    let opening = [
        format!("## callcost: {}", escape(&lead::title(results).text)),
        lead::saving(results).map(|saving| format!("**{}**", prose(&saving))).unwrap_or_default(),
        prose(&results.summary),
        simulated.map(|notice| format!("**{notice}**")).unwrap_or_default(),
        list(words::failures(results, LISTED)),
        list(words::break_evens(results, LISTED)),
        if results.scenarios.len() > 1 { table(tables::overview(results, 100)) } else { String::new() },
        table(tables::suite(results)),
        prose(&words::suite_scope(results)),
    ];
    let scenarios = results.scenarios.iter().map(|each| scenario(results, each));
    let mut comment = String::new();
    for block in opening.into_iter().chain(scenarios).filter(|block| !block.is_empty()) {
        if comment.len() + block.len() > LONGEST {
            comment += "The rest does not fit in a comment; results.json has all of it.\n\n";
            break;
        }
        comment += &(block + "\n\n");
    }
    let checks = words::checks(results);
    let small_print =
        format!("Checks: {checks}. {} {}", words::prices(&results.prices), words::legend(&results.scenarios));
    format!("{comment}<sub>{}</sub>\n", escape(small_print.trim_end()))
}

fn scenario(results: &Results, scenario: &ScenarioResult) -> String {
    let alone = results.scenarios.len() == 1;
    let routing = scenario.routing.iter().map(|routing| &routing.summary);
    let reasons = scenario.explanation.iter().chain(routing).chain(&scenario.advice).cloned();
    let blocks = [
        format!("### {}", escape(&text::name(&scenario.label))),
        scenario.saving.as_ref().filter(|_| !alone).map(|saving| prose(&saving.summary)).unwrap_or_default(),
        if alone { String::new() } else { prose(&scenario.verdict.summary) },
        table(tables::cost(scenario, results.objective)),
        prose(&format!("Costs {}; {}.", words::basis(scenario), words::provenance(scenario))),
        scenario
            .verdict
            .next
            .as_ref()
            .map(|next| format!("**Next:** {}", step(Sentence::with_step("", next))))
            .unwrap_or_default(),
        Adoption::of(scenario)
            .map(|adoption| format!("**{}**\n\n{}", escape(&adoption.title), list(adoption.steps)))
            .unwrap_or_default(),
        "<details><summary>Usage, forecast and reasons</summary>".into(),
        table(tables::usage(scenario)),
        table(tables::month(scenario).table),
        table(tables::volumes(scenario)),
        list(first_of(LISTED, reasons.chain(words::notes(scenario)))),
        "</details>".into(),
    ];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn list(items: Vec<impl Into<Sentence>>) -> String {
    items.into_iter().map(|item| format!("- {}", step(item.into()))).collect::<Vec<_>>().join("\n")
}

pub(super) fn step(Sentence { text, command }: Sentence) -> String {
    let code = |command: String| if command.contains('`') { escape(&command) } else { format!("`{command}`") };
    [prose(&text)].into_iter().chain(command.map(code)).collect::<Vec<_>>().join(" ")
}

pub(super) fn table(table: Table) -> String {
    let table = table.trimmed();
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |first: &str, rest: Vec<String>| format!("| {first} | {} |", rest.join(" | "));
    let titles = table.columns.iter().map(|column| escape(&column.title)).collect();
    let rules = table.columns.iter().map(|column| if column.figures { "--:" } else { ":--" }.into()).collect();
    let cells = |cells: &[Cell]| cells.iter().map(|cell| escape(&cell.plain())).collect();
    let rows = table.rows.iter().map(|row| line(&escape(&row.name), cells(&row.cells)));
    let lines = [line(&escape(&table.corner), titles), line(":--", rules)].into_iter().chain(rows);
    format!("{}\n\n{}", lines.collect::<Vec<_>>().join("\n"), table.footnote).trim_end().to_owned()
}

/// A sentence, with its commands kept as code.
pub(super) fn prose(sentence: &str) -> String {
    let sentence = text::sentence(sentence);
    let span = |(text, is_code): (&str, bool)| if is_code { format!("`{text}`") } else { escape(text) };
    text::spans(&sentence).into_iter().map(span).collect()
}

/// One line of text that makes no markup, link, mention, reference or emoji.
pub(super) fn escape(line: &str) -> String {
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
