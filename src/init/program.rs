//! A scenario for the user's own program, from the tools that it offers.

use std::path::Path;

use super::new_files::NewFiles;
use super::paths::{name_from_file, seen_from};
use super::servers::is_variable;
use super::text::{Yaml, list, quoted};
use crate::agent;
use crate::cost::catalog::PriceBook;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Agent, Invocation};
use crate::util::problem::{Problem, Result};
use crate::util::words::counted;

const FIRST_PROMPT: &str = "What can you help me with?";
/// A name that starts with one of these is worth suggesting as a read. It is never taken for one.
const READ_VERBS: [&str; 16] = [
    "get",
    "list",
    "read",
    "search",
    "find",
    "fetch",
    "lookup",
    "look",
    "query",
    "describe",
    "show",
    "count",
    "view",
    "retrieve",
    "check",
    "calculate",
];

/// Starts the command once, in the current folder, and describes it in a scenario for `folder`.
pub async fn from_program(line: &str, folder: &Path, book: &PriceBook) -> Result<NewFiles> {
    let mut words = Invocation::split(line)?;
    let variables = words.iter().take_while(|word| word.split_once('=').is_some_and(|(name, _)| is_variable(name)));
    let mut program = Agent::new(".".into());
    let mut secrets = Secrets::from_env();
    for word in words.drain(..variables.count()) {
        let (name, value) = word.split_once('=').unwrap_or_default();
        secrets.add_header(name, value);
        program.env.insert(name.to_owned(), value.to_owned());
    }
    if secrets.scrub(line) != line {
        let problem = Problem::new("the command holds a credential, which would be written into the scenario");
        return Err(problem.help("export it in your shell instead; the program gets callcost's environment"));
    }
    let invocation = Invocation::new(&words, &[FIRST_PROMPT.to_owned()], &Default::default()).map_err(|problem| {
        problem.help("give --agent a command for one task, in which only {{ prompt }} is left to fill; then edit it")
    })?;
    let opening = agent::probe(&program, ("first", &invocation), book, &[]).await?;
    let names: Vec<&str> =
        opening.settings.tools.iter().filter(|tool| tool.is_run_by_client()).map(|tool| &*tool.name).collect();
    if names.is_empty() {
        let problem =
            Problem::new("the program offered the model no tool of its own, so it has no calling mode to choose");
        return Err(problem.help("give --agent a command with a task for which it uses its tools"));
    }
    let likely_reads: Vec<&str> = names.iter().copied().filter(|name| looks_like_a_read(name)).collect();

    let mut yaml = Yaml::default();
    yaml.line(format!(
        "agent:\n  command: {}\n  folder: {}",
        list(&words),
        quoted(&seen_from(folder, Path::new("."))?)
    ));
    if !program.env.is_empty() {
        let pairs: Vec<String> = program.env.iter().map(|(name, value)| format!("{name}: {}", quoted(value))).collect();
        yaml.line(format!("  env: {{ {} }}", pairs.join(", ")));
    }
    yaml.comment(2, &format!("The program's tools: {}.", names.join(", ")));
    yaml.comment(
        2,
        "List those that change nothing under `read`. They really run. The rest are writes, which get a stub.",
    );
    if !likely_reads.is_empty() {
        yaml.comment(2, &format!("By their names alone, these may be reads: {}", list(&likely_reads)));
    }
    yaml.line("  read: []\n\ntasks:");
    yaml.comment(2, "Put real tasks here. One passes if the program exits with 0 and its `expect` holds.");
    yaml.line(format!(
        "  - prompt: {}\n    # expect: {{ contains: [a word that a right answer has] }}",
        quoted(FIRST_PROMPT)
    ));
    yaml.arms(names.len() >= 20);

    let script = words.iter().rfind(|word| Path::new(word).is_file()).or(words.first());
    let name = name_from_file(Path::new(script.map_or("", String::as_str)));
    let mut new = NewFiles::default();
    new.add_scenario(&name, &yaml.0);
    let listing =
        |name: &&str| format!("\n  {name}{}", if likely_reads.contains(name) { " (may be a read)" } else { "" });
    let (model, count) = (&opening.settings.model, counted(names.len() as f64, "tool"));
    new.notes.push(format!("The program uses {model}, with {count}:{}", names.iter().map(listing).collect::<String>()));
    new.notes.push(format!(
        "No tool is marked as a read yet. In {name}.yaml, list those that change nothing under `agent.read`, and put your own tasks under `tasks`."
    ));
    Ok(new)
}

fn looks_like_a_read(name: &str) -> bool {
    let starts_word = |(at, c): &(usize, char)| *at > 0 && !c.is_ascii_lowercase();
    let verb = &name[..name.char_indices().find(starts_word).map_or(name.len(), |(at, _)| at)];
    READ_VERBS.contains(&verb.to_ascii_lowercase().as_str())
}
