//! What `--from` names.

use std::path::{Path, PathBuf};

use crate::util::problem::{Problem, Result};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// An MCP server's address, and its headers, each written `Name: value`.
    Url(&'a str, &'a [String]),
    /// The command line that starts an MCP server.
    Command(&'a str),
    /// Tool definitions or traffic.
    Path(&'a Path),
}

impl<'a> Source<'a> {
    pub fn of(text: &'a str, headers: &'a [String]) -> Result<Self> {
        let path = Path::new(text);
        if text.starts_with("http://") || text.starts_with("https://") {
            Ok(Self::Url(text, headers))
        } else if !headers.is_empty() {
            Err(Problem::new("--header is for an MCP server's URL, and the --from before it is not one")
                .help("give a command its credential as a variable, as in --from 'KEY=${KEY} my-server'"))
        } else if path.exists() {
            Ok(if is_program(path) { Self::Command(text) } else { Self::Path(path) })
        } else if !text.contains([' ', ':']) && (text.contains('/') || path.extension().is_some()) {
            Err(Problem::new(format!("{text} does not exist")))
        } else {
            Ok(Self::Command(text))
        }
    }

    pub fn path(&self) -> Option<PathBuf> {
        if let Self::Path(path) = self { Some(path.to_path_buf()) } else { None }
    }
}

/// A script or a binary. Some file systems mark every file as executable, so its start has to say so too.
fn is_program(path: &Path) -> bool {
    use std::io::Read;
    let mut start = [0; 4];
    let is_read = path.is_file() && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    #[cfg(unix)]
    let is_read = is_read && path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o111 != 0);
    is_read && matches!(start, [b'#', b'!', ..] | [0x7f, b'E', b'L', b'F'] | [0xcf, 0xfa, 0xed, 0xfe])
}
