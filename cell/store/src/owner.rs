//! Which state folder is whose.
//!
//! A cell's name is not enough, since many files are called `cell.yaml` and many are copies. So a
//! folder has a note of the cell that last used it, and a cell looks for the note that fits it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::format;

const NOTE: &str = "owner.json";

/// What a cell is recognised by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    name: String,
    /// The cell file as it was named, and with its symbolic links followed.
    named_file: String,
    file: String,
    hash: String,
    outputs: BTreeSet<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Note {
    /// The folder's own name. A folder that was renamed has been put aside, and is nobody's.
    folder: String,
    /// The store was there before the note, so another cell of the same name may have filled it.
    inherited: bool,
    #[serde(flatten)]
    owner: Owner,
}

/// A store may or may not be this cell's, and only a person can tell.
#[derive(Debug, thiserror::Error)]
#[error(
    "the store in {} may be this cell's or another's: {doubt}. If it is this cell's, run once with \
     `--state {}`. If not, run once with `--state {}`. The node's parameter is `state`",
    folder.display(), folder.display(), free.display()
)]
pub struct Ambiguous {
    folder: PathBuf,
    doubt: String,
    free: PathBuf,
}

/// How a folder's note fits a cell, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    SameFile,
    Moved,
    /// From a release that kept no note, or restored from a backup.
    Unsigned,
    Doubtful(String),
}

/// The folder of the usual state folders: `~/.local/state/uniflow`. `None` for a user with no home.
pub fn state_home() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    let absolute = |folder: &PathBuf| folder.is_absolute();
    let states = chosen.filter(absolute).or_else(usual).filter(absolute)?;
    Some(states.join("uniflow"))
}

/// Whether a real cell has a store in `folder`. A link to a disk that is not mounted counts as one.
pub fn has_store(folder: &Path) -> bool {
    let store = format::path_in(folder, false);
    fs::symlink_metadata(&store).is_ok()
        || format::has_log(&store)
        || (folder.is_symlink() && !folder.exists())
}

impl Owner {
    /// The cell called `name`, from `file`, whose text has `hash`. `outputs` are what it drives.
    pub fn new(name: &str, file: &Path, hash: &str, outputs: BTreeSet<String>) -> Owner {
        let text = |path: io::Result<PathBuf>| path.unwrap_or(file.into()).display().to_string();
        Owner {
            name: name.into(),
            named_file: text(std::path::absolute(file)),
            file: text(fs::canonicalize(file)),
            hash: hash.into(),
            outputs,
        }
    }

    /// Its folder in `home`, or else the one that it is to have. Nothing is created.
    /// `may_inherit` says that a store under its name is its own even if that has no note.
    pub fn folder_in(&self, home: &Path, may_inherit: bool) -> Result<PathBuf, Ambiguous> {
        let stem = self.stem();
        let numbered = (2..).map(|number| format!("{stem}.{number}"));
        let mut folders = [stem.clone()].into_iter().chain(numbered);
        let free = folders.find(|name| !has_store(&home.join(name)));
        let free = home.join(free.expect("the numbers do not run out"));

        let entries = fs::read_dir(home).into_iter().flatten().flatten();
        // Listing `home` may be forbidden where using a folder in it is not.
        let folders = entries.map(|entry| entry.path()).chain([home.join(stem)]);
        let stores = folders.filter(|folder| has_store(folder));
        let fits = stores.filter_map(|folder| Some((self.fit(&folder, may_inherit)?, folder)));
        match fits.min() {
            None => Ok(free),
            Some((Fit::Doubtful(doubt), folder)) => Err(Ambiguous {
                folder,
                doubt,
                free,
            }),
            Some((_, folder)) => Ok(folder),
        }
    }

    /// Notes in `folder` that it is this cell's. `is_certain` says that the store is new, or that
    /// a person has named the folder. Returns whether it has just taken over a store with no note.
    pub fn sign(&self, folder: &Path, is_certain: bool) -> io::Result<bool> {
        let before = read_note(folder);
        let note = Note {
            folder: name_of(folder),
            inherited: !is_certain && before.as_ref().is_none_or(|note| note.inherited),
            owner: self.clone(),
        };
        if before.as_ref() != Some(&note) {
            // A power cut leaves the old note or the new one.
            let draft = folder.join(NOTE).with_extension("new");
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(&note)?)?;
            file.sync_all()?;
            fs::rename(draft, folder.join(NOTE))?;
            File::open(folder)?.sync_all()?;
        }
        Ok(note.inherited && before.is_none())
    }

    /// The name as one harmless part of a path. It has no dot, so `NAME.2` is no cell's own.
    fn stem(&self) -> String {
        let is_plain = |c: char| c.is_alphanumeric() || c == '-';
        self.name.replace(|c| !is_plain(c), "_")
    }

    fn fit(&self, folder: &Path, may_inherit: bool) -> Option<Fit> {
        let Some(note) = read_note(folder) else {
            let doubt = Fit::Doubtful("it does not say whose it is".into());
            return match name_of(folder).strip_prefix(&self.stem())? {
                "" if may_inherit => Some(Fit::Unsigned),
                "" => Some(doubt),
                rest => rest.strip_prefix('.')?.parse::<u8>().ok().map(|_| doubt),
            };
        };
        let Owner { name, file, .. } = &note.owner;
        let same_text = self.hash == note.owner.hash;
        let same_machine = same_text || !self.outputs.is_disjoint(&note.owner.outputs);
        // A link such as `current` may lead to the next release of the same cell.
        let same_file =
            self.file == *file || (same_machine && self.named_file == note.owner.named_file);
        let is_gone = Path::new(file).try_exists().is_ok_and(|exists| !exists);
        let doubt = if self.name != *name {
            match () {
                // A file with no `name` is called after itself, so this one was renamed.
                () if is_gone && same_text => return Some(Fit::Moved),
                () if same_file && same_machine => format!("this file called its cell `{name}`"),
                () if note.inherited && self.stem() == note.folder => {
                    format!("it is older than its use by `{name}`")
                }
                () => return None,
            }
        } else {
            match () {
                () if same_file => return Some(Fit::SameFile),
                () if is_gone && same_machine => return Some(Fit::Moved),
                () if is_gone => format!("it was used by {file}, which is gone"),
                () if same_machine => format!("it is used by {file}, for the same devices"),
                () if note.inherited => format!("it is older than its use by {file}"),
                () => return None,
            }
        };
        Some(Fit::Doubtful(doubt))
    }
}

fn name_of(folder: &Path) -> String {
    let folder = std::path::absolute(folder).unwrap_or_default();
    (folder.file_name().unwrap_or_default().to_string_lossy()).into()
}

fn read_note(folder: &Path) -> Option<Note> {
    let note: Note = serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()?;
    (note.folder == name_of(folder)).then_some(note)
}
