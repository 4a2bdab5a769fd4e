//! What recorded conversations would cost if scripts made their calls. The recorded usage is the anchor, and the
//! simulator's engine estimates only what the mode changes.

mod bills;
mod estimator;
mod models;

pub use estimator::Estimator;
pub use models::{DEFAULT_MODEL, is_current, model_for_scripts};
