//! The text editor and memory, which share their commands. Every path is resolved beneath one open folder.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, OpenOptions};
use serde::Deserialize;
use serde_json::Value;

use super::copy::MOUNT;
use crate::scenario::{BuiltIn, Family};
use crate::util::files::MIB;

const MEMORIES: &str = "memories";
const LARGEST_FILE: u64 = 32 * MIB;

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Command {
    View {
        path: String,
        view_range: Option<(i64, i64)>,
    },
    Create {
        path: String,
        file_text: String,
    },
    StrReplace {
        path: String,
        old_str: String,
        new_str: Option<String>,
    },
    Insert {
        path: String,
        insert_line: usize,
        #[serde(alias = "new_str")]
        insert_text: String,
    },
    Delete {
        path: String,
    },
    Rename {
        old_path: String,
        new_path: String,
    },
}

pub(super) struct Editor {
    root: Dir,
    /// What the model calls the root.
    mount: PathBuf,
    is_memory: bool,
    max_characters: Option<usize>,
}

impl Editor {
    /// Memory is the folder `memories` of the workspace, so that a scenario can start with some.
    pub fn open(workspace: &Path, tool: &BuiltIn) -> Result<Self, String> {
        let is_memory = tool.family == Family::Memory;
        let open = || {
            let root = Dir::open_ambient_dir(workspace, cap_std::ambient_authority())?;
            if is_memory { root.create_dir_all(MEMORIES).and_then(|()| root.open_dir(MEMORIES)) } else { Ok(root) }
        };
        Ok(Self {
            root: open().map_err(|error| format!("The folder cannot be opened: {error}"))?,
            mount: Path::new("/").join(if is_memory { MEMORIES } else { MOUNT }),
            max_characters: tool.fields.get("max_characters").and_then(Value::as_u64).map(|count| count as usize),
            is_memory,
        })
    }

    pub fn run(&self, input: &Value) -> Result<String, String> {
        match Command::deserialize(input).map_err(|error| format!("The input is not valid: {error}"))? {
            Command::View { path, view_range } => self.view(&path, view_range),
            Command::Create { path, file_text } => self.write(&path, &file_text).map(|()| format!("Created {path}.")),
            Command::StrReplace { path, old_str, new_str } => {
                let text = replace(&self.read(&path)?, &old_str, &new_str.unwrap_or_default())?;
                self.write(&path, &text).map(|()| format!("Edited {path}."))
            }
            Command::Insert { path, insert_line, insert_text } => {
                let text = insert(&self.read(&path)?, insert_line, &insert_text)?;
                self.write(&path, &text).map(|()| format!("Edited {path}."))
            }
            Command::Delete { path } if self.is_memory => self.delete(&path).map(|()| format!("Deleted {path}.")),
            Command::Rename { old_path, new_path } if self.is_memory => {
                self.rename(&old_path, &new_path).map(|()| format!("Renamed {old_path} to {new_path}."))
            }
            _ => Err("The commands are view, create, str_replace and insert.".to_owned()),
        }
    }

    /// Does something at one of the model's paths. cap-std refuses any way out, by `..`, `/` or a link.
    fn at<T>(&self, path: &str, act: impl FnOnce(&Path) -> io::Result<T>) -> Result<T, String> {
        let relative = Path::new(path).strip_prefix(&self.mount).unwrap_or(Path::new(path));
        act(if relative.as_os_str().is_empty() { Path::new(".") } else { relative }).map_err(|error| {
            match error.kind() {
                io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                    format!("{path} leads outside {}, and only what is inside can be reached.", self.mount.display())
                }
                io::ErrorKind::NotFound => format!("{path} does not exist."),
                _ => format!("{path}: {error}"),
            }
        })
    }

    fn open_file(&self, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
        // Opening a named pipe would wait for ever.
        cap_std::fs::OpenOptionsExt::custom_flags(options, libc::O_NONBLOCK);
        let file = self.root.open_with(path, options)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
    }

    fn read(&self, path: &str) -> Result<String, String> {
        self.at(path, |path| {
            let file = self.open_file(path, OpenOptions::new().read(true))?;
            if file.metadata()?.len() > LARGEST_FILE {
                return Err(io::Error::other(format!("it is over the limit of {} MiB", LARGEST_FILE / MIB)));
            }
            io::read_to_string(file.take(LARGEST_FILE))
        })
    }

    fn create_parent(&self, path: &Path) -> io::Result<()> {
        self.root.create_dir_all(path.parent().unwrap_or(Path::new("")))
    }

    fn write(&self, path: &str, text: &str) -> Result<(), String> {
        self.at(path, |path| {
            let open = || self.open_file(path, OpenOptions::new().write(true).create(true).truncate(true));
            let mut file = open();
            if file.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
                self.create_parent(path)?;
                file = open();
            }
            file?.write_all(text.as_bytes())
        })
    }

    fn delete(&self, path: &str) -> Result<(), String> {
        self.at(path, |path| match self.root.symlink_metadata(path)?.is_dir() {
            true if path.file_name().is_none() => Err(io::Error::other("name a file or folder inside it")),
            true => self.root.remove_dir_all(path),
            false => self.root.remove_file(path),
        })
    }

    fn rename(&self, old: &str, new: &str) -> Result<(), String> {
        let from = self.at(old, |path| self.root.symlink_metadata(path).map(|_| path.to_owned()))?;
        self.at(new, |to| match self.root.symlink_metadata(to) {
            Ok(_) => Err(io::Error::other("it exists already")),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            Err(_) => self.create_parent(to).and_then(|()| self.root.rename(from, &self.root, to)),
        })
    }

    fn view(&self, path: &str, range: Option<(i64, i64)>) -> Result<String, String> {
        if self.at(path, |path| self.root.metadata(path))?.is_dir() {
            let mut lines = vec![format!("In {path}, two levels deep and without hidden items:")];
            self.at(path, |inside| list(&self.root.open_dir(inside)?, Path::new(path), 2, &mut lines))?;
            return Ok(lines.join("\n"));
        }
        let text = self.read(path)?;
        let count = text.lines().count();
        let (first, last) = match range {
            None => (1, count),
            Some((first @ 1.., last)) if first as usize <= count && (last == -1 || last >= first) => {
                (first as usize, usize::try_from(last).unwrap_or(count))
            }
            Some(_) => return Err(format!("`view_range` is [first, last] or [first, -1], from 1 to {count}.")),
        };
        let mut shown = String::new();
        let mut left = self.max_characters.unwrap_or(usize::MAX);
        for (number, line) in (1..).zip(text.split_inclusive('\n')).take(last).skip(first - 1) {
            let end = line.char_indices().nth(left).map_or(line.len(), |(end, _)| end);
            shown += &format!("{number:6}\t{}", &line[..end]);
            if end < line.len() {
                return Ok(shown + &format!("\n[Cut in line {number} of {count}. Use `view_range` to see more.]"));
            }
            if shown.len() as u64 > LARGEST_FILE {
                return Err(format!("{path} is too long to show at once. Use `view_range`."));
            }
            left -= line.chars().count();
        }
        Ok(shown)
    }
}

fn list(folder: &Dir, shown: &Path, depth: usize, lines: &mut Vec<String>) -> io::Result<()> {
    let mut entries = folder.entries()?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(cap_std::fs::DirEntry::file_name);
    for entry in entries {
        let (path, is_folder) = (shown.join(entry.file_name()), entry.file_type()?.is_dir());
        // A name with a line break must not pass for two entries.
        let name = path.to_string_lossy().replace(char::is_control, "?");
        lines.push(if is_folder { name + "/" } else { name });
        if is_folder
            && depth > 1
            && let Ok(inner) = entry.open_dir()
        {
            list(&inner, &path, depth - 1, lines)?;
        }
    }
    Ok(())
}

fn replace(text: &str, old: &str, new: &str) -> Result<String, String> {
    // A model writes plain line ends, whatever the file has.
    let has_crlf = text.contains("\r\n")
        && !old.contains('\r')
        && !new.contains('\r')
        && (!text.contains(old) || !old.contains('\n'));
    let [old, new] = [old, new].map(|part| if has_crlf { part.replace('\n', "\r\n") } else { part.to_owned() });
    match text.matches(&old).count() {
        _ if old.is_empty() => Err("`old_str` is empty.".to_owned()),
        0 => Err("`old_str` is not in the file. It must match exactly, spaces included.".to_owned()),
        1 => Ok(text.replacen(&old, &new, 1)),
        count => {
            Err(format!("`old_str` is in the file {count} times. Add the text around it, so that it is there once."))
        }
    }
}

fn insert(text: &str, after: usize, new: &str) -> Result<String, String> {
    let count = text.lines().count();
    if after > count {
        return Err(format!("`insert_line` is from 0 to {count}."));
    }
    let (above, below) = text.split_at(text.split_inclusive('\n').take(after).map(str::len).sum());
    let line_end = |part: &str| if part.is_empty() || part.ends_with('\n') { "" } else { "\n" };
    Ok([above, line_end(above), new, line_end(new), below].concat())
}
