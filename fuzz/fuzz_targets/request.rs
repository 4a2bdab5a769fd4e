//! What `serve --simulate` reads from a client, and the token estimator behind it.
#![no_main]

use std::sync::{Arc, LazyLock};

use callcost::PriceBook;
use callcost::internals::simulator::{Service, count_tokens};

static BOOK: LazyLock<Arc<PriceBook>> = LazyLock::new(|| Arc::new(PriceBook::built_in()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (count_tokens(&BOOK, bytes), Service::new(Vec::new(), BOOK.clone()).messages(bytes));
});
