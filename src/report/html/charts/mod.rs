//! One file a chart. Each makes one of the two `shapes` from the results, over an `axis`.

pub mod axis;
pub mod breakdown;
pub mod categories;
pub mod context;
pub mod dots;
pub mod examples;
pub mod ratios;
pub mod shapes;
pub mod sweep;
pub mod timeline;
pub mod volume;
