//! The results file of a Message Batch.

use crate::traffic::decode::json::Node;
use crate::traffic::decode::message::Attempt;
use crate::traffic::format::{Format, Output};
use crate::traffic::found::Exchange;

pub struct BatchResults;

impl Format for BatchResults {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let (Some(result), Some(_)) = (record.get("result"), record.get("custom_id")) else { return false };
        out.name("batch results");
        let attempt = result.get("message").map(|message| Attempt::parse(message.text));
        out.attempt(attempt.unwrap_or(Attempt::Failed { may_be_billed: false }), |message| {
            let mut exchange = Exchange::new(None, message);
            exchange.used.batch = true;
            exchange
        });
        true
    }
}
