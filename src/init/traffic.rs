//! Turns logged conversations into scenarios, one for each model and set of tools.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use indexmap::IndexMap;

use super::baseline::{Drawn, Recorded, is_custom};
use super::cleaner::Cleaner;
use super::new_files::NewFiles;
use super::options::Options;
use super::paths::name_from_file;
use super::sample::{Pool, calibrate};
use super::workload::Workload;
use crate::api::limits::is_tool_name;
use crate::api::{OfferedTool, validator};
use crate::cost::catalog::PriceBook;
use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::scenario::SCRIPT_TOOL;
use crate::traffic;
use crate::traffic::conversations::{Call, Conversation};
use crate::util::decimal::float;
use crate::util::problem::{Problem, Result};
use crate::util::words::counted;

/// Scenarios from logs, or from folders of them; `None` if these are files that hold no traffic.
pub fn from_traffic(paths: &[PathBuf], options: &Options) -> Result<Option<NewFiles>> {
    let cleaner = Cleaner { redactor: Redactor::new(options.redact)?, secrets: Secrets::from_env() };
    let mut pool = Pool::new(options.sample, options.seed);
    let (mut recorded, mut left_out) = (HashMap::<u64, Recorded>::new(), BTreeMap::<String, usize>::new());
    let tally = traffic::each_conversation(paths, options.book, &mut |conversation| match obstacle(&conversation) {
        Some(reason) => *left_out.entry(reason).or_default() += 1,
        None => {
            let (workload, size) = (conversation.workload(), size_of(options.book, &conversation));
            recorded.entry(workload).or_default().add(options.book, &conversation, size);
            pool.offer(((workload, size), conversation));
        }
    })?;
    if tally.unreadable.iter().filter(|file| file.is_other_format).count() == paths.len() && tally.files.is_empty() {
        return Ok(None);
    }
    let unreadable = tally.unreadable.iter().map(|file| format!("cannot read {}: {}", file.path, file.reason));
    let mut new = NewFiles { unreadable: unreadable.collect(), ..NewFiles::default() };
    let left_out = left_out.iter().map(|(reason, count)| {
        format!("Left out {}, because a scenario cannot repeat {reason}.", counted(*count as f64, "conversation"))
    });
    new.notes.extend(left_out.map(|note| cleaner.text(&note)));
    if recorded.is_empty() {
        let headline = "these logs hold no conversation that a scenario can repeat".to_owned();
        let problem = Problem::new([&[headline], &new.unreadable[..], &new.notes].concat().join("\n  "));
        return Err(problem.help("use a log whose requests hold their tool definitions, and whose tools return text"));
    }
    let (offered, mut written) = (pool.offered, 0);

    let mut workloads = IndexMap::<u64, Vec<Drawn>>::new();
    for (((workload, size), mut conversation), weight) in pool.draw(|(rank, _)| *rank) {
        cleaner.conversation(&mut conversation);
        let pruned = prune(&mut conversation);
        workloads.entry(workload).or_default().push(Drawn { conversation, weight, size, pruned });
    }
    workloads.sort_by_cached_key(|workload, _| std::cmp::Reverse(recorded[workload].size));
    if workloads.len() < recorded.len() {
        let missed = counted((recorded.len() - workloads.len()) as f64, "small workload");
        new.notes.push(format!("The sample missed {missed}. Pass a larger --sample to miss fewer."));
    }
    for (index, (workload, tasks)) in workloads.iter_mut().enumerate() {
        let recorded = &recorded[workload];
        let mut weights: Vec<_> = tasks.iter_mut().map(|task| (task.size as f64, &mut task.weight)).collect();
        calibrate(&mut weights, recorded.conversations as f64, recorded.size as f64);
        let name = name_from_file(&paths[0]) + &if index == 0 { String::new() } else { format!("-{}", index + 1) };
        written +=
            Workload { name: &name, tasks, recorded, tally: &tally, cleaner: &cleaner, options }.add_to(&mut new);
    }
    if written < offered {
        let (tasks, drawn) = (counted(written as f64, "task"), offered.min(options.sample));
        let source = if drawn < offered { format!("{drawn} of the {offered}") } else { offered.to_string() };
        let merged = if written < drawn { " Equal conversations share a task." } else { "" };
        new.notes.push(format!(
            "Made {tasks} from {source} conversations.{merged} A task's weight is how many conversations it stands for."
        ));
    }
    new.notes.push("These files hold recorded data, so scenarios/.gitignore keeps them out of git.".to_owned());
    Ok(Some(new))
}

/// Why a conversation cannot become a task.
fn obstacle(conversation: &Conversation) -> Option<String> {
    if let Some(what) = &conversation.unsupported {
        return Some(what.clone());
    }
    let (custom, built_in): (Vec<_>, Vec<_>) = conversation.tools().into_iter().partition(|tool| is_custom(tool));
    let is_among = |tools: &[&OfferedTool], call: &Call| tools.iter().any(|tool| tool.name == call.tool);
    if let Some(call) = conversation.calls().find(|call| !is_among(&custom, call) || !call.input.is_object()) {
        return Some(if is_among(&built_in, call) {
            format!("the built-in tool `{}`", call.tool)
        } else {
            format!("a call of `{}` that no request defines", call.tool)
        });
    }
    if let Some(tool) = custom.iter().find(|tool| !is_tool_name(&tool.name) || tool.name == SCRIPT_TOOL) {
        return Some(format!("the tool name `{}`", tool.name));
    }
    if custom.is_empty() {
        return Some("a request that offers no tool of your own".to_owned());
    }
    let has_empty_prompt = conversation.turns.iter().any(|turn| turn.prompt.trim().is_empty());
    has_empty_prompt.then(|| "an empty prompt".into())
}

/// Its cost in billionths of a dollar, or its prompt tokens if it is unpriced.
fn size_of(book: &PriceBook, conversation: &Conversation) -> u64 {
    let tokens = || conversation.requests.iter().map(|request| request.used.prompt()).fold(0, u64::saturating_add);
    conversation.cost_usd(book).map_or_else(tokens, |usd| (float(usd) * 1e9) as u64)
}

/// Drops the calls that a scenario would not serve, and counts them: searches for tools, which are an
/// arm's business, and calls that break their schema.
fn prune(conversation: &mut Conversation) -> usize {
    let called: HashSet<&str> = conversation.calls().map(|call| call.tool.as_str()).collect();
    let compile = |tool: &OfferedTool| {
        let name = Some(tool.name.as_str()).filter(|name| called.contains(name))?;
        Some((name.to_owned(), validator(tool.field("input_schema"))?))
    };
    let schemas: HashMap<_, _> = conversation.tools().into_iter().filter_map(compile).collect();
    let before = conversation.calls().count();
    for turn in &mut conversation.turns {
        let fits = |call: &Call| schemas.get(&call.tool).is_none_or(|schema| schema.is_valid(&call.input));
        for batch in &mut turn.batches {
            batch.retain(|call| !call.finds_tools && fits(call));
        }
        turn.batches.retain(|batch| !batch.is_empty());
    }
    before - conversation.calls().count()
}
