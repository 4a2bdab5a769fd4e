//! The secret behind stand-ins. Without it, nobody can test a guess against one.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

/// Holds a secret that a team or a CI shares, in place of the user's own.
pub const KEY_VARIABLE: &str = "CALLCOST_REDACTION_KEY";

/// How a value becomes the digits of its stand-in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Key {
    /// By this user's secret.
    #[default]
    Secret,
    /// By a hash that anyone can compute. It serves only to read the fixtures of version 0.1.0.
    Public,
}

impl Key {
    pub(super) fn hash(self, value: &str) -> u64 {
        static SECRET: LazyLock<hmac::Key> = LazyLock::new(|| hmac::Key::new(hmac::HMAC_SHA256, secret().as_bytes()));
        match self {
            Self::Secret => {
                let tag = hmac::sign(&SECRET, value.as_bytes());
                u64::from_be_bytes(*tag.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
            }
            Self::Public => xxhash_rust::xxh3::xxh3_64(value.as_bytes()),
        }
    }

    /// Tells two secrets apart, and gives neither away.
    pub fn id(self) -> String {
        format!("{:016x}", self.hash("\0the id of this key"))
    }
}

/// Where no secret can be kept, one that lasts for this process will do, since a replay needs none.
fn secret() -> String {
    if let Some(shared) = std::env::var(KEY_VARIABLE).ok().filter(|key| !key.trim().is_empty()) {
        return shared.trim().to_owned();
    }
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).expect("the system gives random bytes");
    let fresh: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    stored_or(&fresh).unwrap_or(fresh)
}

/// The secret in the user's state folder, which is in no project and, unlike `~/.config`, in no dotfiles repository.
fn stored_or(fresh: &str) -> Option<String> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let home = || Some(std::env::home_dir()?.join(".local/state")).filter(|folder| folder.is_absolute());
    let folder = state.or_else(home)?.join("callcost");
    let file = folder.join("redaction-key");
    if !file.exists() {
        std::fs::create_dir_all(&folder).ok()?;
        // A temporary file is readable by its owner alone. If another process got there first, its secret stands.
        let mut draft = tempfile::NamedTempFile::new_in(&folder).ok()?;
        draft.write_all(fresh.as_bytes()).ok()?;
        let _ = draft.persist_noclobber(&file);
    }
    Some(std::fs::read_to_string(file).ok()?.trim().to_owned()).filter(|stored| !stored.is_empty())
}
