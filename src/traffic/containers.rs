//! Tells which container each request of a file used, and when.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use super::found::{Exchange, is_placeholder};
use crate::api::Block;

/// A name that no other container has.
fn fresh_name() -> String {
    static NAMED: AtomicU64 = AtomicU64::new(0);
    format!("unnamed {}", NAMED.fetch_add(1, Ordering::Relaxed))
}

/// Gives the containers of one file a name and a clock each.
#[derive(Default)]
pub struct ContainerNames {
    /// The container of each script that has not ended.
    running: HashMap<String, String>,
    /// Placeholders that a recorder put for ids mean nothing outside their file.
    renamed: HashMap<String, String>,
    clocks: HashMap<String, Clock>,
}

struct Clock {
    /// When the container's first request began, if that is known.
    origin_us: Option<i64>,
    last_end_us: u64,
}

impl ContainerNames {
    /// Where every clock starts, which leaves room for records that are out of order.
    const START_US: u64 = 1 << 60;

    pub fn place(&mut self, exchange: &mut Exchange) {
        let Some(id) = &mut exchange.used.container else { return };
        let blocks = &exchange.response.content;
        if id.is_empty() {
            let mut scripts = blocks.iter().filter_map(|block| block.script().or(block.tool_use_id()));
            *id = scripts.find_map(|script| self.running.get(script)).cloned().unwrap_or_else(fresh_name);
        } else if is_placeholder(id) {
            *id = self.renamed.entry(id.clone()).or_insert_with(fresh_name).clone();
        }
        for block in blocks {
            if let Some(script) = block.script().or(block.starts_code().then(|| block.id())) {
                self.running.insert(script.to_owned(), id.clone());
            } else if let Some(script) = Some(block).filter(|block| block.ends_code()).and_then(Block::tool_use_id) {
                self.running.remove(script);
            }
        }
        let Some(timing) = &mut exchange.used.timing else { return };
        let new = Clock { origin_us: exchange.started_us, last_end_us: Self::START_US };
        let clock = self.clocks.entry(id.clone()).or_insert(new);
        // With no time of day, a request is taken to follow the one before it at once.
        let elapsed = exchange.started_us.zip(clock.origin_us).map(|(start, origin)| start - origin);
        timing.start_us = elapsed.map_or(clock.last_end_us, |elapsed| Self::START_US.saturating_add_signed(elapsed));
        clock.last_end_us = timing.end_us();
    }
}
