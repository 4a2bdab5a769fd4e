//! A run's events on stderr: notes as lines, and trials as a bar where there is a terminal.

use std::collections::HashSet;
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use crate::experiment::Event;
use crate::util::words::usd;

pub struct Progress {
    bar: ProgressBar,
    /// Every point of a sweep has the same warnings.
    warned: Mutex<HashSet<String>>,
}

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} trials {elapsed} {msg}").expect("the template is valid");
        Self { bar: ProgressBar::new(0).with_style(style), warned: Mutex::default() }
    }

    pub fn hear(&self, event: Event) {
        match event {
            Event::Note(text) => self.bar.suspend(|| console::say(console::wrapped(&text))),
            Event::Warning(lint) => {
                if self.warned.lock().expect("no holder panics").insert(lint.problem.to_string()) {
                    self.bar.suspend(|| console::warn(lint.problem));
                }
            }
            Event::Planned(trials) => self.bar.inc_length(trials),
            Event::Played { spent_usd } => {
                if let Some(spent) = spent_usd {
                    self.bar.set_message(format!("{} spent", usd(spent)));
                }
                self.bar.inc(1);
            }
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
