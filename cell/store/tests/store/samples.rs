//! Stores written by earlier releases. Never change or regenerate one: add the next format's.

use std::fs;

use uniflow_store::{Storage, Store};

use crate::*;

#[test]
fn format_1_opens_whole_and_takes_commits() {
    let folder = tempfile::tempdir().unwrap();
    let answer = args([("choice", "retry".into())]);
    let mut records = vec![record(0, "test", awkward()), record(60, "answer", answer)];
    let sample = include_bytes!("../samples/format-1/cell.sqlite");
    fs::write(folder.path().join("cell.sqlite"), sample).unwrap();

    let mut store = Store::open(folder.path(), false).unwrap();
    assert!(!store.is_new());
    assert_eq!(exactly(&store.values().unwrap()), exactly(&awkward()));

    let added = record(120, "test", args([]));
    store.commit(&batch(args([]), [added.clone()])).unwrap();
    records.push(added);
    let read = records_in(folder.path(), false, &Filter::default());
    assert_eq!(exactly(&read), exactly(&records));
}
