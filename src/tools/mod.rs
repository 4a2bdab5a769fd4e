//! Answers calls of the scenario's tools.

mod access;
mod describe;
mod environment;
pub mod grade;
mod limits;
mod mcp;
pub mod process;
mod repeat;
pub mod sandbox;
mod script_calls;
mod solve;
mod sources;
mod toolbox;
mod trial;
mod workspace;

pub use access::Access;
pub use describe::{output_documented, script_tool, spells_out_output};
pub use environment::agent_variables;
pub use limits::CALLS_AT_ONCE;
pub use mcp::list_mcp_tools;
pub use repeat::misfit;
pub use solve::Solved;
pub use sources::{RustTool, TableCache};
pub use toolbox::Toolbox;
pub use trial::TrialTools;
pub use trial::refused_write;
