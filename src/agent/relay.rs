//! Plays one trial: starts the program, answers its requests until it ends, and says how that went.

use std::collections::HashMap;
use std::sync::Mutex;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::applier::Applier;
use super::history::History;
use super::program::{End, Running, Stopped};
use super::questions::Questions;
use super::recorder::Recorder;
use super::shared::{Halt, Relay, Relayed, State};
use crate::record::{Ending, ProgramExit, Trial};
use crate::runner::{Host, Stop};
use crate::scenario::AnswerFrom;

/// Plays a trial that has sent nothing yet. Whatever happens, it holds all that was paid for, and no process is left.
pub async fn play(trial: &mut Trial, relayed: &Relayed<'_>, host: &dyn Host) -> Result<(), Stop> {
    let outcome = run(trial, relayed, host).await;
    trial.ending = outcome.as_ref().map_or_else(Stop::ending, Clone::clone);
    outcome.map(drop)
}

async fn run(trial: &mut Trial, relayed: &Relayed<'_>, host: &dyn Host) -> Result<Ending, Stop> {
    let Relayed { agent, task, arm, book, interrupt, .. } = relayed;
    let started = Running::start(agent, &task.invocation, book, false).await;
    let mut running = started.map_err(|problem| Stop::NotAdmitted(problem.message))?;
    running.reader.drops_markers = arm.sets_cache;
    let (history, applier) = (History::default(), Applier::default());
    let state = Mutex::new(State { recorder: Recorder::new(trial), history, applier, sandboxes: HashMap::new() });
    let relay = Relay { trial: relayed, host, questions: Questions::open(), state };

    let mut answering = FuturesUnordered::new();
    let mut end = loop {
        tokio::select! {
            next = interrupt.or(running.next()) => match next {
                Some(Ok(asked)) => answering.extend(relay.questions.deliver(asked).map(|asked| relay.respond(asked))),
                Some(Err(end)) => break Ok(end),
                None => break Err(Halt::Stop(Stop::Interrupted)),
            },
            Some(Err(halt)) = async { loop {
                match answering.next().await { Some(Ok(())) => {} other => break other }
            } } => break Err(halt),
        }
    };
    relay.questions.close();
    // A request in flight is paid for, so it is waited for.
    let (stopped, halts) = tokio::join!(running.stop(), answering.collect::<Vec<_>>());
    if let Some(stop) = halts.into_iter().filter_map(Result::err).find(|halt| matches!(halt, Halt::Stop(_))) {
        end = Err(stop);
    }

    let recorder = &mut relay.state().recorder;
    let unanswered = recorder.finish();
    let end = match end {
        Ok(end) => end,
        Err(Halt::Stop(stop)) => return Err(stop),
        Err(Halt::Ended(ending)) => return Ok(ending),
        Err(Halt::ProgramGone) => End::Exited(None),
    };
    let trouble = recorder.conversations.iter_mut().find_map(|conversation| conversation.trouble.take());
    if recorder.trial.exchanges.is_empty() && trouble.is_none() {
        let problem = stopped.sent_nothing(end);
        return Err(Stop::NotAdmitted(format!("in task `{}`, {}", task.id, problem.message)));
    }
    let is_at_a_call = unanswered.is_some();
    let gave_up = unfinished(end, unanswered, recorder.program_requests, &stopped);
    if let Some(program) = &mut recorder.trial.program {
        let is_answer = agent.answer == AnswerFrom::Stdout && !stopped.stdout.trim().is_empty();
        program.exit = Some(ProgramExit {
            failure: if end.is_success() { None } else { Some(format!("the program {}", end.describe())) },
            last_words: if end.is_success() { String::new() } else { stopped.last_words() }.into(),
            answer: if is_answer { Some(stopped.stdout.into()) } else { None },
            requests: recorder.program_requests,
            gave_up: gave_up.is_some() && trouble.is_none(),
            is_at_a_call,
        });
    }
    Ok(trouble.or(gave_up.map(Ending::Failed)).unwrap_or(Ending::Answered))
}

/// Why the program did not see its work through, if it did not. Its exit code is otherwise a grade.
fn unfinished(end: End, unanswered: Option<String>, requests: u32, stopped: &Stopped) -> Option<String> {
    let made = crate::util::words::counted(requests, "request");
    let mut reason = match (end, unanswered) {
        (_, Some(tool)) if end.is_success() => format!(
            "the program gave up after {made} with a call of `{tool}` unanswered, most likely at its own cap on iterations"
        ),
        (_, Some(tool)) => format!("the program {} after {made}, with a call of `{tool}` unanswered", end.describe()),
        (End::Hung(_), None) => format!("the program {} after {made}", end.describe()),
        (End::Exited(_), None) => return None,
    };
    if let Some(path) = &stopped.unserved {
        reason += &format!("; it had asked for {path}, and the relay serves only the Messages API");
    }
    Some(reason)
}
