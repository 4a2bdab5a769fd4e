//! Event streams, and the meter behind them.
#![no_main]

use std::sync::LazyLock;

use callcost::internals::api::stream;
use callcost::{PriceBook, RequestFacts};

static BOOK: LazyLock<PriceBook> = LazyLock::new(PriceBook::built_in);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(message) = stream::fold_body(bytes) {
        let used = callcost::meter_response(&RequestFacts::default(), &message, None);
        used.prompt_by_pass();
        callcost::price(&BOOK, &[used]);
        let _ = stream::fold_body(&stream::unfold(&message));
    }
});
