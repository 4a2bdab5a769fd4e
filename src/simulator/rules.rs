//! The cache markers that the API rejects. `history` rejects what else is wrong with the messages.

use super::cache::Marker;
use super::context::Context;
use crate::api::ApiError;
use crate::api::limits::MOST_CACHE_MARKERS;

pub(super) fn reject<T>(message: impl Into<String>) -> Result<T, ApiError> {
    Err(ApiError::invalid(message))
}

/// Checks a prompt's breakpoints, once the top-level one has been placed.
pub(super) fn check_markers(prompt: &Context, top_level: Option<Marker>) -> Result<(), ApiError> {
    let markers: Vec<Marker> = prompt.markers().collect();
    if markers.len() > MOST_CACHE_MARKERS {
        reject(format!(
            "A maximum of {MOST_CACHE_MARKERS} blocks with cache_control may be provided. Found {}.",
            markers.len()
        ))
    } else if top_level.is_some() && top_level != markers.last().copied() {
        reject("cache_control: the last block is marked with another ttl")
    } else if !markers.is_sorted_by(|earlier, later| earlier.ttl >= later.ttl) {
        reject("cache_control: a ttl='1h' block must not come after a ttl='5m' block")
    } else {
        Ok(())
    }
}
