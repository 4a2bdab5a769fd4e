//! Turns recorded conversations into scenarios, one for each model and set of tools.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::Value;

use super::cleaner::Cleaner;
use super::new_files::NewFiles;
use super::options::Options;
use super::paths::name_from_file;
use super::sample::Pool;
use super::workload::{Drawn, Workload, is_custom};
use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::scenario::SCRIPT_TOOL;
use crate::traffic::conversations::{Call, Conversation, Conversations};
use crate::traffic::{self, Unread, Wanted};
use crate::util::problem::{Problem, Result};

/// Scenarios from logs, or from folders of them; `None` if these are files that hold no traffic.
pub fn from_traffic(paths: &[PathBuf], options: &Options) -> Result<Option<NewFiles>> {
    let cleaner = Cleaner { redactor: Redactor::new(options.redact)?, secrets: Secrets::from_env() };
    let mut new = NewFiles::default();
    let mut pool = Pool::new(options.sample, options.seed);
    let mut left_out = BTreeMap::<String, usize>::new();
    let mut conversations = Conversations::new(|conversation| match obstacle(&conversation) {
        None => pool.offer(conversation),
        Some(reason) => *left_out.entry(reason).or_default() += 1,
    });
    let mut is_traffic = paths.iter().any(|path| path.is_dir());
    for file in traffic::find(paths)? {
        let name = file.path.display().to_string();
        let read = traffic::read_file(&file, Wanted::Content, &mut |found| conversations.take(&name, &found));
        is_traffic |= !matches!(read, Err(Unread::OtherFormat { .. }));
        let reason =
            read.map_or_else(|why| Some(why.to_string()), |contents| contents.damage.map(|damage| damage.to_string()));
        new.unreadable.extend(reason.map(|reason| format!("cannot read {name}: {reason}")));
    }
    conversations.finish();
    if !is_traffic {
        return Ok(None);
    }
    let (offered, mut workloads) = (pool.offered, IndexMap::<u64, Vec<Drawn>>::new());
    for (mut conversation, weight) in pool.draw(|conversation| (workload_of(conversation), size_of(conversation))) {
        cleaner.conversation(&mut conversation);
        let pruned = prune(&mut conversation);
        if conversation.calls().next().is_none() {
            let reason = "calls that only search for tools or break their schema, which is unsupported";
            *left_out.entry(reason.to_owned()).or_default() += weight.round() as usize;
            continue;
        }
        workloads.entry(workload_of(&conversation)).or_default().push(Drawn { conversation, weight, pruned });
    }
    let left_out = left_out.iter().map(|(reason, count)| format!("Conversations left out for {reason}: {count}."));
    new.notes.extend(left_out.map(|note| cleaner.text(&note)));
    if workloads.is_empty() {
        let headline = "these logs hold no conversation that a scenario can repeat".to_owned();
        let problem = Problem::new([&[headline], &new.unreadable[..], &new.notes].concat().join("\n  "));
        return Err(
            problem.help("that takes answered Messages requests in which the application's own tools return text")
        );
    }
    if offered > options.sample {
        new.notes.push(format!(
            "Drew {} of {offered} conversations. A task's weight is how many it stands for.",
            options.sample
        ));
    }
    let weight = |tasks: &[Drawn]| tasks.iter().map(|task| task.weight).sum::<f64>();
    workloads.sort_by(|_, a, _, b| weight(b).total_cmp(&weight(a)));
    for (index, tasks) in workloads.values().enumerate() {
        let name = name_from_file(&paths[0]) + &if index == 0 { String::new() } else { format!("-{}", index + 1) };
        Workload { name: &name, tasks, cleaner: &cleaner, options }.add_to(&mut new);
    }
    new.notes.push("These files hold recorded data, so scenarios/.gitignore keeps them out of git.".to_owned());
    Ok(Some(new))
}

/// Why a conversation cannot become a task.
fn obstacle(conversation: &Conversation) -> Option<String> {
    if let Some(what) = &conversation.unsupported {
        return Some(format!("{what}, which is unsupported"));
    }
    let (custom, built_in): (Vec<_>, Vec<_>) = conversation.tools().into_iter().partition(|tool| is_custom(tool));
    let names = |tools: Vec<&'_ Value>| -> HashSet<String> {
        tools.into_iter().filter_map(|tool| tool["name"].as_str().map(str::to_owned)).collect()
    };
    let (custom, built_in) = (names(custom), names(built_in));
    if let Some(call) = conversation.calls().find(|call| !custom.contains(&call.tool) || !call.input.is_object()) {
        return Some(match built_in.contains(&call.tool) {
            true => format!("the built-in tool `{}`, which is unsupported", call.tool),
            false => format!("a call of `{}` that no request defines, which is unsupported", call.tool),
        });
    }
    if let Some(name) =
        custom.iter().filter(|name| !crate::api::limits::is_tool_name(name) || *name == SCRIPT_TOOL).min()
    {
        return Some(format!("the tool name `{name}`, which is unsupported"));
    }
    if conversation.calls().next().is_none() {
        return Some("having no tool call with a result".to_owned());
    }
    conversation
        .turns
        .iter()
        .any(|turn| turn.prompt.trim().is_empty())
        .then(|| "an empty prompt, which is unsupported".into())
}

fn size_of(conversation: &Conversation) -> u64 {
    conversation.requests.iter().map(|request| request.used.prompt()).fold(0, u64::saturating_add)
}

fn workload_of(conversation: &Conversation) -> u64 {
    let signature = |tool: &&Value| format!("{}{}", tool["name"], tool["input_schema"]);
    let mut tools: Vec<String> = conversation.tools().iter().map(signature).collect();
    tools.sort_unstable();
    xxhash_rust::xxh3::xxh3_64((tools.concat() + &conversation.model).as_bytes())
}

/// Drops the calls that a scenario would not serve, and counts them: searches for tools, which are an
/// arm's business, and calls that break their schema.
fn prune(conversation: &mut Conversation) -> usize {
    let called: HashSet<&str> = conversation.calls().map(|call| call.tool.as_str()).collect();
    let compile = |tool: &Value| {
        let name = tool["name"].as_str().filter(|name| called.contains(name))?;
        Some((name.to_owned(), jsonschema::options().offline().build(&tool["input_schema"]).ok()?))
    };
    let schemas: HashMap<_, _> = conversation.tools().into_iter().filter_map(compile).collect();
    let before = conversation.calls().count();
    for turn in &mut conversation.turns {
        let fits = |call: &Call| schemas.get(&call.tool).is_none_or(|schema| schema.is_valid(&call.input));
        turn.batches.iter_mut().for_each(|batch| batch.retain(|call| !call.finds_tools && fits(call)));
        turn.batches.retain(|batch| !batch.is_empty());
    }
    before - conversation.calls().count()
}
