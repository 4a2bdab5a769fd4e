//! What a reader should know about how some requests were priced.

use std::collections::BTreeSet;

use crate::cost::catalog::PriceBook;
use crate::cost::meter::RequestUse;

/// The sentences that apply to one request. Callers gather them in a set.
pub fn pricing_notes(book: &PriceBook, request: &RequestUse) -> BTreeSet<String> {
    let mut notes = BTreeSet::new();
    if request.lacks_usage {
        let note = "A response reported no usage, so its tokens are not counted and the cost is unknown. A Chat \
                    Completions stream reports it only if the request sets `stream_options.include_usage`.";
        notes.insert(note.to_owned());
    }
    if request.lacks_region(book) {
        let note = "A response from Bedrock or Vertex was logged without its route, and regional routes cost more, so \
                    the cost is unknown. Pass `--region global`, or name your region.";
        notes.insert(note.to_owned());
    }
    let is_plain = request.requested_model.is_none() && request.passes as usize <= request.charges.len();
    let Some(answer) = request.charges.last().filter(|_| !is_plain) else { return notes };
    let (answered, priced) = (book.name(&answer.model), book.name(request.priced_as(book, answer)));
    if let Some(asked) = request.requested_model.as_deref().map(|id| book.name(id)).filter(|asked| *asked != answered) {
        notes.insert(format!("{answered} answered requests for {asked}. They are priced as {priced}."));
    }
    if let Some(long) = book.model(priced).and_then(|model| model.long_prompt)
        && request.passes as usize > request.charges.len()
        && request.prompt() > long.over
    {
        notes.insert(format!(
            "{priced} costs more once a prompt passes {} tokens. The API reports only the sum of a response's passes, \
             so that limit was applied to an estimate of each pass's prompt. If the API applies it to the sum, the \
             bill is higher.",
            long.over
        ));
    }
    notes
}
