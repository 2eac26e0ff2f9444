use tempfile::tempdir;
use uniflow_store::{Storage, Store};

use crate::*;

/// Spoils a used store, and checks that it is refused for `cause` and left as it is.
#[track_caller]
fn refused(cause: &str, spoil: impl FnOnce(&Path)) {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    let records = (0..200).map(|n| record(n, "test", awkward()));
    store.commit(&batch(awkward(), records)).unwrap();
    let path = store.path().to_owned();
    drop(store);

    spoil(&path);
    let before = fs::read(&path).ok();
    let error = Store::open(folder.path(), false).unwrap_err().to_string();
    assert!(error.starts_with(path.to_str().unwrap()), "{error}");
    assert!(error.contains(cause), "{error}");
    assert!(fs::read(&path).ok() == before, "the file was changed");
}

#[test]
fn a_store_that_was_cut_short_is_refused() {
    for length in [0, 1, 50, 100, 4096, 30_000] {
        refused("damaged", |path| edit(path, |b| b.truncate(length)));
    }
    refused("damaged", |path| edit(path, |b| b.truncate(b.len() - 1)));
}

#[test]
fn a_store_with_a_page_overwritten_that_a_cell_uses_is_refused() {
    // The first page of each table and index, and the last page of the records.
    for page in 0..7 {
        let range = page * 4096..(page + 1) * 4096;
        refused("damaged", |path| edit(path, |b| b[range].fill(0)));
    }
    refused("damaged", |path| {
        edit(path, |b| b.rchunks_mut(4096).next().unwrap().fill(0));
    });
}

#[test]
fn a_store_that_has_lost_its_last_records_is_refused() {
    refused("records 199 to 200 cannot be found", |path| {
        sql(path, "DELETE FROM records WHERE id > 198");
    });
}

#[test]
fn a_flipped_bit_in_a_value_is_refused() {
    refused("\"barcode\" fails its checksum", |path| {
        edit(path, |bytes| {
            let at = bytes.windows(7).position(|text| text == b"0012345");
            bytes[at.unwrap()] ^= 1;
        })
    });
}

#[test]
fn a_store_without_one_of_its_tables_is_refused() {
    for table in ["retained", "pieces", "records", "stretches"] {
        refused("damaged", |path| sql(path, &format!("DROP TABLE {table}")));
    }
}

#[test]
fn a_file_of_another_program_is_refused() {
    refused("damaged", |path| fs::write(path, "name: press\n").unwrap());
    refused("not a uniflow store", |path| {
        fs::remove_file(path).unwrap();
        sql(path, "CREATE TABLE orders (id); PRAGMA user_version = 1");
    });
}

#[test]
fn a_newer_store_is_refused() {
    refused("format 3, from a newer uniflow", |path| {
        sql(path, "PRAGMA user_version = 3");
    });
}

#[test]
fn a_store_that_is_only_partly_there_is_not_taken_for_a_new_one() {
    refused("its log is there", |path| {
        fs::rename(path, path.with_extension("sqlite-wal")).unwrap();
    });
    refused("there is no store here", |path| {
        fs::remove_file(path).unwrap();
        std::os::unix::fs::symlink(path.with_file_name("unmounted"), path).unwrap();
    });
}

#[test]
fn a_store_in_use_is_refused_until_it_is_closed() {
    let folder = tempdir().unwrap();
    let mut first = Store::open(folder.path(), false).unwrap();
    let error = Store::open(folder.path(), false).unwrap_err();
    assert!(error.to_string().contains("in use by process"));
    first.commit(&batch(awkward(), [])).unwrap();
    drop(first);
    Store::open(folder.path(), false).unwrap();
}
