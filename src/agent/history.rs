//! Turns the history that a program sends into the one that the API must get.
//!
//! The program's own messages are the base, so whatever it trims or edits reaches the API too. Each reply that it was
//! given is known again by the ids of its calls, and what was hidden with that reply goes back in beside it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::program::request::{Said, edited, message_of, text_of, without};
use crate::api::{self, Block, Text};

/// One reply that the program was given.
#[derive(Default)]
pub(super) struct Step {
    /// The last reply in the request that it answered.
    pub parent: Option<usize>,
    pub conversation: usize,
    /// What the program was shown.
    pub shown: Vec<Block>,
    /// The messages between that request and `response`, which the program never saw.
    pub hidden: Vec<Hidden>,
    /// What the model really said. `None` if the reply only asked for a script's calls.
    pub response: Option<Vec<Block>>,
    /// The relay's results for the calls in `response` that the program was not shown.
    pub stubs: Vec<Block>,
}

/// A response that the relay dealt with by itself, and the results that it gave.
#[derive(Clone)]
pub(super) struct Hidden {
    pub response: Vec<Block>,
    pub results: Vec<Block>,
    /// Both as messages, made once.
    json: Vec<Text>,
}

impl Hidden {
    pub fn new(response: Vec<Block>, results: Vec<Block>) -> Self {
        let said = [("assistant", &response), ("user", &results)].into_iter().filter(|(_, blocks)| !blocks.is_empty());
        Self { json: said.map(|(role, blocks)| message_of(role, blocks)).collect(), response, results }
    }
}

#[derive(Default)]
pub(super) struct History {
    steps: Vec<Step>,
    by_call: HashMap<String, usize>,
    /// Whether the program leaves `caller` out of the calls that it sends back.
    drops_caller: bool,
}

/// A request's messages as the API must get them.
#[derive(Default)]
pub(super) struct Restored {
    pub messages: Vec<Text>,
    /// The last reply that they hold.
    pub last: Option<usize>,
    pub conversation: Option<usize>,
    /// Whether the program's last message is left out, because it only answers a script's calls.
    pub lost_its_end: bool,
}

impl History {
    pub fn add(&mut self, step: Step) {
        for call in step.shown.iter().filter(|block| block.is_client_call()) {
            self.by_call.insert(call.id().to_owned(), self.steps.len());
        }
        self.steps.push(step);
    }

    pub fn restore(&mut self, sent: &[Arc<Said>]) -> Restored {
        let mut restored = Restored::default();
        let mut seen = HashSet::new();
        let mut owed: Option<usize> = None;
        // What the program adds to a script's results must wait, since the API takes nothing else beside them.
        let mut waiting: Vec<Block> = Vec::new();
        let mut ends_with_user = false;
        for said in sent {
            if said.is_assistant() {
                let found = self.find(said, restored.last);
                restored.last = found;
                if let Some(index) = found.or_else(|| self.with_text(said, |_| true)) {
                    restored.conversation = Some(self.steps[index].conversation);
                }
                let before = restored.messages.len();
                match found {
                    Some(index) if seen.insert(index) => {
                        self.learn(said, index);
                        self.restore_reply(said, index, &mut restored.messages);
                        owed = Some(index);
                    }
                    // A program may split one reply into several messages.
                    Some(index) if self.steps[index].replaces_the_copy() => {}
                    _ => restored.messages.push(said.json.clone()),
                }
                ends_with_user &= restored.messages.len() == before;
                continue;
            }
            let own: Vec<&Block> = said.blocks.iter().filter(|block| !self.answers_a_script(block)).collect();
            restored.lost_its_end = own.len() < said.blocks.len() && (own.is_empty() || ends_with_user);
            if restored.lost_its_end {
                for block in own.into_iter().map(|block| without(block, "cache_control")) {
                    if waiting.iter().all(|other| other.json() != block.json()) {
                        waiting.push(block);
                    }
                }
                continue;
            }
            let step = owed.take().map(|index| &self.steps[index]).filter(|step| !step.stubs.is_empty());
            restored.messages.push(if step.is_none() && waiting.is_empty() && own.len() == said.blocks.len() {
                said.json.clone()
            } else {
                let blocks = step.map_or_else(|| own.clone(), |step| step.with_stubs(&own));
                message_of(&said.role, blocks.into_iter().chain(&std::mem::take(&mut waiting)))
            });
            ends_with_user = true;
        }
        restored
    }

    /// Adds messages that the program never saw, in the form that it would have sent them.
    pub fn extend(&self, messages: &mut Vec<Text>, hidden: &[Hidden]) {
        for exchange in hidden {
            if self.drops_caller && exchange.response.iter().all(is_ordinary) && !exchange.results.is_empty() {
                let response: Vec<Block> = exchange.response.iter().map(|block| self.as_copied(block)).collect();
                messages.extend([message_of("assistant", &response), message_of("user", &exchange.results)]);
            } else {
                messages.extend(exchange.json.iter().cloned());
            }
        }
    }

    /// The reply that a message of the program's is a copy of. `previous` is the one before it in the same history.
    fn find(&self, said: &Said, previous: Option<usize>) -> Option<usize> {
        if let Some(call) = said.blocks.iter().find(|block| block.is_client_call()) {
            return self.by_call.get(call.id()).copied();
        }
        // A program that keeps only what was said has dropped the calls before an answer, and so does the relay.
        self.with_text(said, |step| step.parent == previous)
    }

    /// The latest reply without calls that says the same.
    fn with_text(&self, said: &Said, is_wanted: impl Fn(&Step) -> bool) -> Option<usize> {
        if said.blocks.iter().any(Block::is_client_call) {
            return None;
        }
        let text = text_of(&said.blocks);
        let has_no_calls = |step: &Step| !step.shown.iter().any(Block::is_client_call);
        self.steps
            .iter()
            .rposition(|step| is_wanted(step) && has_no_calls(step) && text_of(&step.shown).trim() == text.trim())
    }

    fn learn(&mut self, said: &Said, index: usize) {
        let first_call = |blocks: &[Block]| {
            blocks.iter().find(|block| block.is_client_call()).map(|call| call.raw_field("caller").is_some())
        };
        if let (Some(true), Some(kept)) = (first_call(&self.steps[index].shown), first_call(&said.blocks)) {
            self.drops_caller = !kept;
        }
    }

    fn as_copied(&self, block: &Block) -> Block {
        if self.drops_caller { without(block, "caller") } else { block.clone() }
    }

    fn answers_a_script(&self, block: &Block) -> bool {
        let step = block.tool_use_id().and_then(|id| self.by_call.get(id));
        step.is_some_and(|index| self.steps[*index].response.is_none())
    }

    fn restore_reply(&self, copy: &Said, index: usize, messages: &mut Vec<Text>) {
        let step = &self.steps[index];
        let Some(response) = &step.response else { return };
        self.extend(messages, &step.hidden);
        if step.replaces_the_copy() {
            let mut blocks = response.clone();
            if let Some((marker, last)) = copy.marker().zip(blocks.last_mut()) {
                *last = edited(last, |fields| drop(fields.insert("cache_control".to_owned(), api::raw(&marker))));
            }
            return messages.push(message_of("assistant", &blocks));
        }
        if step.stubs.is_empty() {
            return messages.push(copy.json.clone());
        }
        let writes: Vec<Block> =
            response.iter().filter(|block| step.stubs_call(block)).map(|b| self.as_copied(b)).collect();
        let mut blocks: Vec<&Block> = copy.blocks.iter().collect();
        for write in &writes {
            let next =
                blocks.iter().position(|block| block.is_client_call() && step.comes_after(block.id(), write.id()));
            blocks.insert(next.unwrap_or(blocks.len()), write);
        }
        messages.push(message_of("assistant", blocks));
    }
}

/// Whether a block could be part of a conversation with no server tool.
fn is_ordinary(block: &Block) -> bool {
    block.script().is_none() && !block.is_result() && block.kind() != "server_tool_use"
}

impl Step {
    /// Whether more than writes was hidden, so that the program's copy cannot be mended.
    fn replaces_the_copy(&self) -> bool {
        self.response.as_ref().is_none_or(|response| response.len() > self.shown.len() + self.stubs.len())
    }

    fn stubs_call(&self, block: &Block) -> bool {
        block.is_client_call() && self.stubs.iter().any(|stub| stub.tool_use_id() == Some(block.id()))
    }

    fn comes_after(&self, call: &str, other: &str) -> bool {
        let position = |id: &str| self.response.iter().flatten().position(|block| block.id() == id);
        position(call) > position(other)
    }

    /// The program's results, and each stub in its call's place.
    fn with_stubs<'a>(&'a self, own: &[&'a Block]) -> Vec<&'a Block> {
        let mut blocks = own.to_vec();
        for stub in &self.stubs {
            let write = stub.tool_use_id().unwrap_or_default();
            let next = blocks.iter().position(|block| block.tool_use_id().is_none_or(|id| self.comes_after(id, write)));
            blocks.insert(next.unwrap_or(blocks.len()), stub);
        }
        blocks
    }
}
