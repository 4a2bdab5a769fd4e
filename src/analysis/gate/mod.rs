//! The checks that decide the exit code. Each gives its facts as a `CheckKind`, which `wording` puts into words.

pub mod own;
pub mod reference;
