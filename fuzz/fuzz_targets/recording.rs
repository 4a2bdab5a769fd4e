//! Every format that `tally` reads.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = callcost::internals::traffic::parse(bytes);
});
