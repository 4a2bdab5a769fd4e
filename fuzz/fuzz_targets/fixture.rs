//! A trial's file, and what a replay and the meter make of it.
#![no_main]

use std::sync::LazyLock;

use callcost::PriceBook;
use callcost::internals::record::Trial;
use callcost::internals::record::conversation::Conversation;
use callcost::internals::record::fixture::Playback;

static BOOK: LazyLock<PriceBook> = LazyLock::new(PriceBook::built_in);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(trial) = serde_json::from_slice::<Trial>(bytes) else { return };
    let requests = callcost::internals::cost::meter::trial(&trial);
    callcost::price(&BOOK, &requests);
    callcost::internals::cost::billing::cold_cache_cost(&BOOK, &requests, callcost::internals::scenario::Cache::None);
    let request = Conversation::new(&trial).request(&trial, trial.exchanges.len() / 2);
    let playback = Playback(vec![trial]);
    let _ = (playback.respond(0, &request), playback.find(&request), playback.respond(0, bytes));
});
