//! Matches the stand-ins of a recording that was made under another key with today's.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::key::Key;
use super::redactor::Redactor;
use super::stand_in::{IN_JSON, Kind, stand_ins};

/// Which of today's stand-ins each recorded one means. The match is one to one, so a join that has changed still shows.
pub struct Renaming<'a> {
    redactor: &'a Redactor,
    /// The recording's key is public, so each match can be checked against the real value.
    is_checkable: bool,
    today: HashMap<String, String>,
    taken: HashSet<String>,
}

impl<'a> Renaming<'a> {
    pub fn new(redactor: &'a Redactor, is_checkable: bool) -> Self {
        Self { redactor, is_checkable, today: HashMap::new(), taken: HashSet::new() }
    }

    /// Pairs the stand-ins of two texts that should be the same, by their order. What was paired first stands.
    pub fn learn(&mut self, recorded: &str, today: &str) {
        if stand_ins(recorded).count() != stand_ins(today).count() {
            return;
        }
        for (old, new) in stand_ins(recorded).zip(stand_ins(today)).filter(|(old, new)| old != new) {
            if !self.today.contains_key(old) && self.may_mean(old, new) && self.taken.insert(new.to_owned()) {
                self.today.insert(old.to_owned(), new.to_owned());
            }
        }
    }

    fn may_mean(&self, old: &str, new: &str) -> bool {
        let real = self.redactor.restore_text(new);
        !self.is_checkable || real == new || Kind::ALL.iter().any(|kind| kind.stand_in(&real, Key::Public) == old)
    }

    /// The text under today's key, as far as that is known.
    pub fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        IN_JSON.replace_all(text, |found: &regex::Captures| {
            self.today.get(&found[0]).map_or(&found[0], String::as_str).to_owned()
        })
    }
}
