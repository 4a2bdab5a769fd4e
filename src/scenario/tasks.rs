//! Checks a scenario's tasks, and makes one from each row of a task file.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::paths::{at, existing, read_text};
use super::spec::{ScenarioSpec, TaskSpec};
use super::template::{as_text, fill, fill_json, lookup, placeholders};
use super::{Expect, Invocation, Number, Task, TextOrFile};
use crate::util::problem::{Problem, Result};
use crate::util::table::Table;
use crate::util::words::counted;
use crate::util::yaml::Document;

const MOST_TASKS: usize = 100_000;

pub(super) fn resolve(scenario: &ScenarioSpec, spelled: &Map<String, Value>, document: &Document) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    let mut ids = HashSet::new();
    let command = scenario.agent.as_ref().map(|agent| &agent.command[..]);
    let shared = Params { values: scenario.params.clone(), spelled: spelled.clone() };
    for (index, spec) in scenario.tasks.iter().enumerate() {
        let entry = Entry::read(spec, format!("tasks[{index}]"), document)?;
        for row in entry.rows()? {
            let task = entry.task(row, &shared, tasks.len() + 1, command)?;
            if !ids.insert(task.id.clone()) {
                let problem = entry.problem("id", format!("two tasks have the id `{}`", task.id));
                return Err(problem.help("give each task its own id"));
            }
            tasks.push(task);
        }
    }
    if tasks.is_empty() {
        return Err(document.problem("tasks", "the scenario has no task").help("add `- prompt: ...`"));
    }
    Ok(tasks)
}

/// Parameters or a row's cells: with their types for Python and numbers, and as they were typed for text.
#[derive(Default)]
struct Params {
    values: Map<String, Value>,
    spelled: Map<String, Value>,
}

/// One entry of `tasks`, with the files that it names read once.
struct Entry<'a> {
    spec: &'a TaskSpec,
    key: String,
    document: &'a Document,
    solutions: Vec<String>,
    expect: Option<Expect>,
}

impl<'a> Entry<'a> {
    fn read(spec: &'a TaskSpec, key: String, document: &'a Document) -> Result<Self> {
        let read = |text, field: &str| read_text(text, document, &format!("{key}.{field}"));
        let solutions = spec.solution.iter().map(|text| read(text, "solution")).collect::<Result<Vec<_>>>()?;
        let written = spec.expect.as_ref().map(|expect| &expect.0).filter(|expect| **expect != Expect::default());
        let python = written.and_then(|expect| expect.python.as_ref()).map(|text| read(text, "expect.python"));
        let python = python.transpose()?.map(TextOrFile::Text);
        let expect = written.map(|expect| Expect { python, ..expect.clone() });
        let entry = Self { spec, key, document, solutions, expect };
        let turns = spec.prompt.len();
        for (field, noun, count) in
            [("solution", "script", spec.solution.len()), ("answer", "answer", spec.answer.len())]
        {
            if count != 0 && count != turns {
                let message =
                    format!("the task has {} and {}", counted(turns as f64, "turn"), counted(count as f64, field));
                return Err(entry.problem(field, message).help(format!("give a list with one {noun} a turn")));
            }
        }
        let expects_solution = entry.expect.as_ref().is_some_and(|expect| expect.solution);
        if expects_solution && !spec.answer.is_empty() {
            let message =
                "`expect: solution` takes what the solution prints for the answer, and `answer` gives another";
            return Err(entry
                .problem("answer", message)
                .help("remove `answer`, or say in `expect` what the answer must hold"));
        }
        if expects_solution && spec.solution.is_empty() {
            return Err(entry.problem("expect", "`expect: solution` needs a `solution`"));
        }
        Ok(entry)
    }

    fn problem(&self, field: &str, message: impl Into<String>) -> Problem {
        self.locate(Problem::new(message), field)
    }

    fn locate(&self, problem: Problem, field: &str) -> Problem {
        at(problem, self.document, &format!("{}.{field}", self.key))
    }

    fn rows(&self) -> Result<Vec<Params>> {
        let Some(file) = &self.spec.file else { return Ok(vec![Params::default()]) };
        let path = existing(file, self.document, &format!("{}.file", self.key))?;
        let table = Table::read(&path, self.spec.decimal).map_err(|problem| self.locate(problem, "file"))?;
        if !(1..=MOST_TASKS).contains(&table.len()) {
            let message = format!("{file} has {} rows, and a task file has 1 to {MOST_TASKS}", table.len());
            return Err(self.problem("file", message));
        }
        let spelled = Table::read_as_typed(&path, self.spec.decimal).map_err(|problem| self.locate(problem, "file"))?;
        Ok((0..table.len()).map(|row| Params { values: table.row(row), spelled: spelled.row(row) }).collect())
    }

    fn task(&self, row: Params, shared: &Params, number: usize, command: Option<&[String]>) -> Result<Task> {
        let column = |name, cells| lookup(name, cells).map(as_text).filter(|text| !text.is_empty());
        let (id_column, weight_column) = (column("id", &row.spelled), column("weight", &row.values));
        let own = || self.spec.params.iter().map(|(name, text)| (name.clone(), Value::from(text.as_str())));
        let params: Map<String, Value> = shared.values.clone().into_iter().chain(own()).chain(row.values).collect();
        let spelled: Map<String, Value> = shared.spelled.clone().into_iter().chain(own()).chain(row.spelled).collect();
        let filled = |text: &str, field: &str| fill(text, &spelled).map_err(|problem| self.locate(problem, field));

        let id = match (&self.spec.id, id_column) {
            (Some(id), _) if self.spec.file.is_none() || id.contains("{{") => filled(id, "id")?,
            (Some(prefix), own) => format!("{prefix}-{}", own.unwrap_or(number.to_string())),
            (None, own) => own.unwrap_or(format!("task-{number}")),
        };
        let turns = self.spec.prompt.iter().map(|turn| filled(turn, "prompt")).collect::<Result<Vec<_>>>()?;
        if (turns.is_empty() && command.is_none()) || turns.iter().any(|turn| turn.trim().is_empty()) {
            let help = match &self.spec.file {
                Some(file) if !turns.is_empty() => format!("fill in its row of {file}, or remove the row"),
                _ => "add `prompt:`, with what the user says".to_owned(),
            };
            return Err(self.problem("prompt", format!("task `{id}` has an empty prompt")).help(help));
        }
        let weight = self.spec.weight.as_ref().map(|weight| fill(&weight.0, &params)).transpose();
        let weight = weight.map_err(|problem| self.locate(problem, "weight"))?.or(weight_column);
        let weight = weight.map_or(Some(1.0), |text| text.parse().ok()).filter(|weight| (1e-9..=1e12).contains(weight));
        let not_positive = || self.problem("weight", format!("the weight of task `{id}` is not a positive number"));
        let file = |name: &String| existing(&filled(name, "files")?, self.document, &format!("{}.files", self.key));
        let expect = self.expect.clone().map(|expect| fill_expectation(expect, &params, &spelled)).transpose();
        let in_task = |problem: Problem| Problem { message: format!("in task `{id}`, {}", problem.message), ..problem };
        let invocation = command.map(|words| Invocation::new(words, &turns, &spelled)).transpose();
        Ok(Task {
            invocation: invocation.map_err(|problem| at(problem, self.document, "agent.command"))?.unwrap_or_default(),
            weight: weight.ok_or_else(not_positive)?,
            files: self.spec.files.iter().map(file).collect::<Result<_>>()?,
            expect: expect.map_err(in_task).map_err(|problem| self.locate(problem, "expect"))?,
            key: self.key.clone(),
            solutions: self.solutions.clone(),
            answers: self.spec.answer.iter().map(|answer| filled(answer, "answer")).collect::<Result<_>>()?,
            id,
            turns,
            params,
        })
    }
}

fn fill_expectation(mut expect: Expect, params: &Map<String, Value>, spelled: &Map<String, Value>) -> Result<Expect> {
    let numbers = expect.number.0.iter_mut().flat_map(|n| std::iter::once(&mut n.value).chain(&mut n.tolerance));
    let texts = expect.contains.0.iter_mut().chain(&mut expect.not_contains.0).map(|text| (text, spelled));
    for (text, params) in texts.chain(numbers.map(|word| (&mut word.0, params))) {
        let filled = fill(text, params)?;
        if filled.trim().is_empty() {
            let Some(name) = placeholders(text).pop() else {
                return Err(Problem::new("an expected value is empty, so any answer would match it"));
            };
            let problem =
                Problem::new(format!("`{name}` has no value, so there is nothing to compare the answer with"));
            return Err(problem.help("give it one; in a column of numbers, a cell such as N/A or NaN counts as empty"));
        }
        *text = filled;
    }
    for pattern in &mut expect.regex.0 {
        let escape = |(key, value): (&String, &Value)| (key.clone(), regex::escape(&as_text(value)).into());
        *pattern = fill(pattern, &spelled.iter().map(escape).collect())?;
        regex::Regex::new(pattern).map_err(|error| Problem::new(format!("the regex is not valid: {error}")))?;
    }
    let arguments = expect.calls.0.iter_mut().chain(&mut expect.no_calls.0).flat_map(|call| call.0.args.values_mut());
    for value in expect.json.iter_mut().chain(&mut expect.json_subset).chain(arguments) {
        fill_json(value, params)?;
    }
    if let Some(Number { value, tolerance }) = expect.number.iter().find(|number| number.target().is_none()) {
        let message = match tolerance {
            Some(tolerance) => format!("`{}` or its tolerance `{}` is not a number", value.0, tolerance.0),
            None => format!("`{}` is not a number", value.0),
        };
        return Err(
            Problem::new(message).help("write the number alone, such as 1234.5, and a tolerance like 0.01 or 1%")
        );
    }
    Ok(expect)
}
