//! Finds and opens a cell's store.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use uniflow_process::Outputs;
use uniflow_store::{Owner, Storage, Store, has_store, state_home};

use crate::Plan;

/// Where a real cell keeps its state unless it is told otherwise: its own folder in
/// `~/.local/state/uniflow`. The error is [`ErrorKind::NotFound`] for a user with no home, and
/// [`ErrorKind::InvalidInput`] where a store may or may not be this cell's.
pub fn state_folder(plan: &Plan) -> io::Result<PathBuf> {
    usual_folder(plan, &owner(plan, &Outputs::of(&plan.wiring)))
}

fn usual_folder(plan: &Plan, owner: &Owner) -> io::Result<PathBuf> {
    let homeless = "there is no home folder to keep the cell's state in; name a state folder";
    let home = state_home().ok_or_else(|| io::Error::new(ErrorKind::NotFound, homeless))?;
    // The release that kept no notes made no store for a cell with only counts.
    let found = owner.folder_in(&home, plan.stores_more_than_counts());
    found.map_err(|doubt| io::Error::new(ErrorKind::InvalidInput, doubt))
}

fn owner(plan: &Plan, outputs: &Outputs) -> Owner {
    let file = match Path::new(plan.source.name()) {
        file if file.is_file() => file.into(),
        // A cell that is built into a program, or piped to it, is known by that program.
        name => std::env::current_exe().unwrap_or(name.into()),
    };
    Owner::new(&plan.name, &file, &plan.hash, outputs.lines())
}

/// A cell with any simulated device has a store only in a folder that is named.
pub(crate) fn open_simulated(folder: &Path) -> io::Result<Box<dyn Storage>> {
    Ok(announce(
        Store::open(folder, true).map_err(io::Error::other)?,
    ))
}

/// A real cell's store, in the folder that is `named` or else in its usual one.
pub(crate) fn open_real(
    plan: &Plan,
    outputs: &Outputs,
    named: Option<PathBuf>,
) -> io::Result<Option<Box<dyn Storage>>> {
    let (owner, is_named) = (owner(plan, outputs), named.is_some());
    // A machine is not kept from running for the sake of counts that it has never had a place for.
    let go_without = |cause: io::Error| {
        if is_named || plan.stores_more_than_counts() {
            return Err(cause);
        }
        tracing::warn!("the part counts and the speed override will be forgotten: {cause}");
        Ok(None)
    };
    let folder = match named.map_or_else(|| usual_folder(plan, &owner), Ok) {
        Err(homeless) if homeless.kind() == ErrorKind::NotFound => return go_without(homeless),
        found => found?,
    };
    let store = match Store::open(&folder, false) {
        // The store is in use where one file is rewritten to run several machines.
        Err(error) if error.is_in_use() || (error.is_unwritable() && !has_store(&folder)) => {
            return go_without(io::Error::other(error));
        }
        opened => opened.map_err(io::Error::other)?,
    };
    let place = folder.display();
    match owner.sign(&folder, is_named || store.is_new()) {
        Ok(false) => {}
        Ok(true) => tracing::warn!("the store in {place} had no owner, and is now this cell's"),
        Err(error) => tracing::warn!("{place} cannot be marked as this cell's: {error}"),
    }
    Ok(Some(announce(store)))
}

fn announce(store: Store) -> Box<dyn Storage> {
    match store.is_new() {
        true => tracing::warn!(
            "nothing is stored for this cell yet, so it starts from its file; its state goes to {}",
            store.path().display()
        ),
        false => tracing::info!("the cell's state is in {}", store.path().display()),
    }
    Box::new(store)
}
