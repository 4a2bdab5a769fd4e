//! What the model reads on a pass, as token counts and cache positions.

use serde::Deserialize;

use crate::cost::cache::{Breakpoint, Life, Position, PromptCache, chain};

/// What stands where a result has been cleared.
const PLACEHOLDER_TOKENS: u64 = 15;

/// A run of definitions, of calls or of results is one cache position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    Definition,
    Call,
    Result,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    User,
    Assistant,
    System,
}

#[derive(Clone, Debug, Default)]
pub struct Context {
    pub positions: Vec<Position>,
    /// In the order of their positions.
    pub breakpoints: Vec<Breakpoint>,
    /// The framing of one message.
    framing: u64,
    role: Option<Role>,
    last_kind: Kind,
    /// The position of each result of a client's tool, and the tokens that clearing frees up to and with it.
    results: Vec<(usize, u64)>,
}

impl Context {
    pub fn new(framing: u64) -> Self {
        Self { framing, ..Self::default() }
    }

    /// A copy of a prefix, with room for about so many more blocks.
    pub fn with_room(&self, blocks: usize) -> Self {
        let mut positions = Vec::with_capacity(self.positions.len() + blocks);
        positions.extend_from_slice(&self.positions);
        Self { positions, results: Vec::with_capacity(blocks), breakpoints: self.breakpoints.clone(), ..*self }
    }

    pub fn tokens(&self) -> u64 {
        self.positions.last().map_or(0, |last| last.tokens)
    }

    /// Adds something that is no part of a message.
    pub fn extend(&mut self, kind: Kind, digest: u128, tokens: u64) {
        let last = self.positions.last().copied().unwrap_or_default();
        if kind != Kind::Other && kind == self.last_kind && !self.is_end_marked() {
            self.positions.pop();
        }
        self.positions.push(Position { digest: chain(last.digest, digest), tokens: last.tokens + tokens });
        self.last_kind = kind;
        if kind == Kind::Result {
            let freed = self.freed_by(self.results.len()) + tokens.saturating_sub(PLACEHOLDER_TOKENS);
            self.results.push((self.positions.len() - 1, freed));
        }
    }

    /// Adds a block of a message.
    pub fn say(&mut self, role: Role, kind: Kind, digest: u128, tokens: u64) {
        let opens = self.role.replace(role) != Some(role);
        self.extend(kind, digest, tokens + if opens { self.framing } else { 0 });
    }

    /// The life of its last marker.
    pub fn last_life(&self) -> Option<Life> {
        self.breakpoints.last().map(|last| last.life)
    }

    /// The cache that a conversation with this prefix begins with. Under `warm`, other tasks keep the prefix cached.
    pub fn cache(&self, warm: bool, minimum: u64) -> PromptCache {
        let mut cache = PromptCache::default();
        if warm {
            cache.keep_warm(&self.positions, &self.breakpoints, minimum);
        }
        cache
    }

    fn is_end_marked(&self) -> bool {
        self.breakpoints.last().is_some_and(|last| last.position + 1 == self.positions.len())
    }

    /// Puts a breakpoint on the last block, unless it has one.
    pub fn mark_end(&mut self, life: Option<Life>) {
        if let Some(life) = life.filter(|_| !self.is_end_marked() && !self.positions.is_empty()) {
            self.breakpoints.push(Breakpoint { position: self.positions.len() - 1, life });
        }
    }

    /// In a request that caches at all, the server adds a breakpoint of its own after each of its results.
    pub fn mark_server_result(&mut self) {
        if !self.breakpoints.is_empty() {
            self.mark_end(Some(Life::Short));
        }
    }

    /// How many of the oldest results are cleared. The model has yet to read those of the last message, so they stay.
    pub fn cleared(&self, rule: &Clearing) -> usize {
        let reached = match rule.trigger {
            Amount::InputTokens(tokens) => self.tokens() > tokens,
            Amount::ToolUses(calls) => self.results.len() as u64 > calls,
        };
        let old = &self.results[..self.results.len().saturating_sub(rule.keep.value() as usize)];
        let count = old.partition_point(|(position, _)| position + 1 < self.positions.len());
        if reached && self.freed_by(count) >= rule.clear_at_least.map_or(1, Amount::value) { count } else { 0 }
    }

    /// The tokens that clearing so many of the oldest results frees.
    pub fn freed_by(&self, cleared: usize) -> u64 {
        self.results[..cleared].last().map_or(0, |(_, freed)| *freed)
    }

    /// A position once so many of the oldest results have been cleared.
    pub fn position(&self, index: usize, cleared: usize) -> Position {
        if cleared == 0 {
            return self.positions[index];
        }
        let Position { digest, tokens } = self.positions[index];
        match self.freed_by(self.results[..cleared].partition_point(|(position, _)| *position <= index)) {
            0 => Position { digest, tokens },
            freed => Position { digest: chain(digest, freed.into()), tokens: tokens - freed },
        }
    }
}

/// A `clear_tool_uses` edit of `context_management`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub struct Clearing {
    trigger: Amount,
    keep: Amount,
    clear_at_least: Option<Amount>,
}

impl Default for Clearing {
    fn default() -> Self {
        Self { trigger: Amount::InputTokens(100_000), keep: Amount::ToolUses(3), clear_at_least: None }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
enum Amount {
    InputTokens(u64),
    ToolUses(u64),
}

impl Amount {
    fn value(self) -> u64 {
        let (Self::InputTokens(value) | Self::ToolUses(value)) = self;
        value
    }
}
