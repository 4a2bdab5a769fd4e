//! The requests of a file, in about 100 bytes each. They are kept until every file is read, since a later file may
//! hold the same request again.

use std::collections::hash_map::Entry;
use std::num::NonZeroU64;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cost::billing::Alike;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{RequestUse, Tokens};
use crate::traffic::found::{Exchange, Reliability};

/// How far back to look for an equal shape.
const RECENT_SHAPES: usize = 32;
const DAY_US: i64 = 86_400_000_000;

#[derive(Default)]
pub struct Requests {
    rows: Vec<Row>,
    /// What requests have in common once their tokens and times are taken out: the model, the calls, the tier.
    shapes: Vec<RequestUse>,
}

pub struct Row {
    id: Option<NonZeroU64>,
    /// Those of its last charge.
    tokens: Tokens,
    /// The start and the duration of its timing.
    timing: [u64; 2],
    shape: u32,
    pub started_us: Option<i64>,
    pub reliability: Reliability,
    pub is_usage_only: bool,
    pub repeat: Option<Repeat>,
}

/// Where else a request is logged, and counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    InItsFile,
    InAnotherFile,
}

impl Requests {
    pub fn add(&mut self, exchange: &Exchange) {
        let mut shape = exchange.used.clone();
        let tokens = shape.charges.last_mut().map(|charge| std::mem::take(&mut charge.tokens)).unwrap_or_default();
        let timing = shape.timing.as_mut().map(|at| [&mut at.start_us, &mut at.duration_us].map(std::mem::take));
        let mut recent = self.shapes.iter().enumerate().rev().take(RECENT_SHAPES);
        let shape = recent.find(|(_, known)| **known == shape).map(|(index, _)| index).unwrap_or_else(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        });
        let (Exchange { id, started_us, reliability, is_usage_only, .. }, timing) =
            (exchange, timing.unwrap_or_default());
        self.rows.push(Row {
            id: *id,
            tokens,
            timing,
            shape: shape as u32,
            started_us: *started_us,
            reliability: *reliability,
            is_usage_only: *is_usage_only,
            repeat: None,
        });
    }

    /// The requests that count in the total, each with its place among all that were added.
    pub fn counted(&self) -> impl Iterator<Item = (usize, &Row)> {
        self.rows.iter().enumerate().filter(|(_, row)| row.repeat.is_none())
    }

    pub fn used(&self, row: &Row) -> RequestUse {
        let mut used = self.shapes[row.shape as usize].clone();
        if let Some(charge) = used.charges.last_mut() {
            charge.tokens = row.tokens;
        }
        if let Some(timing) = &mut used.timing {
            [timing.start_us, timing.duration_us] = row.timing;
        }
        used
    }

    /// Hands over the requests, but for those that the file holds a second time. Those of one day that differ only in
    /// their tokens and times come as the first of them and the sums of the others, so that they are priced once.
    pub fn each_group(&self, book: &PriceBook, mut take: impl FnMut(&Row, &Alike)) {
        let sizes: Vec<_> = self.shapes.iter().map(|shape| Alike::sizes(book, shape)).collect();
        let mut groups = IndexMap::<_, (&Row, Alike), FxBuildHasher>::default();
        for row in self.rows.iter().filter(|row| row.repeat != Some(Repeat::InItsFile)) {
            if !sizes[row.shape as usize].contains(&row.size()) {
                take(row, &Alike::default());
                continue;
            }
            let day = row.started_us.map(|micros| micros.div_euclid(DAY_US));
            let key = (row.shape, day, row.repeat.is_none(), row.is_usage_only, row.reliability == Reliability::Floor);
            let group = groups.entry(key).and_modify(|(_, others)| others.add(row.tokens, row.timing[1]));
            group.or_insert((row, Alike::default()));
        }
        for (first, others) in groups.values() {
            take(first, others);
        }
    }
}

/// Marks every copy of a request but the most reliable among these files, and gives the number marked.
pub fn mark_repeats(files: Vec<&mut Requests>, mark: Repeat) -> u64 {
    let (mut kept, mut marked) = (FxHashMap::<u64, &mut Row>::default(), 0);
    kept.reserve(files.iter().map(|file| file.rows.len()).sum());
    for row in files.into_iter().flat_map(|file| &mut file.rows).filter(|row| row.repeat.is_none()) {
        let Some(id) = row.id else { continue };
        // A test server may give every response one id, so exact counts that differ are those of two requests.
        let is_exact = |row: &Row| row.reliability == Reliability::Exact;
        let is_another =
            kept.get(&id.get()).is_some_and(|first| is_exact(first) && is_exact(row) && first.tokens != row.tokens);
        match kept.entry(if is_another { row.tokens_digest(id) } else { id.get() }) {
            Entry::Vacant(free) => _ = free.insert(row),
            Entry::Occupied(mut first) => {
                let worse = if row.rank() > first.get().rank() { first.insert(row) } else { row };
                worse.repeat = Some(mark);
                marked += 1;
            }
        }
    }
    marked
}

impl Row {
    fn size(&self) -> u64 {
        self.tokens.prompt().saturating_add(self.tokens.output)
    }

    fn rank(&self) -> (Reliability, u64, bool) {
        (self.reliability, self.size(), !self.is_usage_only)
    }

    fn tokens_digest(&self, id: NonZeroU64) -> u64 {
        let Tokens { input, cache_write_5m, cache_write_1h, cache_read, output, .. } = self.tokens;
        let counts = [input, cache_write_5m, cache_write_1h, cache_read, output].map(u64::to_le_bytes);
        xxhash_rust::xxh3::xxh3_64_with_seed(counts.as_flattened(), id.get())
    }
}
