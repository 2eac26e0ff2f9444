use tempfile::tempdir;
use uniflow_store::{Memory, Storage, Store};

use crate::*;

#[test]
fn values_and_records_come_back_exactly() {
    let root = tempdir().unwrap();
    let folder = root.path().join("not yet/file:there?");
    let written = batch(awkward(), [record(0, "test", awkward())]);
    let mut store = Store::open(&folder, false).unwrap();
    assert!(store.is_new());
    store.commit(&written).unwrap();
    drop(store);

    let mut store = Store::open(&folder, false).unwrap();
    assert!(!store.is_new());
    assert_eq!(exactly(&store.values().unwrap()), exactly(&awkward()));
    let records = records_in(&folder, false, &Filter::default());
    assert_eq!(exactly(&records), exactly(&written.records));
}

#[test]
fn values_are_kept_until_a_commit_replaces_or_removes_them() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    let storages: [&mut dyn Storage; 2] = [&mut store, &mut Memory::default()];
    for storage in storages {
        let first = args([("b", 1.into()), ("a", 2.into())]);
        storage.commit(&batch(first, [])).unwrap();
        let second = args([("b", "x".into())]);
        storage.commit(&batch(second, [])).unwrap();
        let both = args([("b", "x".into()), ("a", 2.into())]);
        assert_eq!(exactly(&storage.values().unwrap()), exactly(&both));

        let mut third = batch(args([("c", 3.into())]), []);
        third.removed = vec!["b".into(), "c".into(), "never".into()];
        storage.commit(&third).unwrap();
        assert_eq!(storage.values().unwrap(), args([("a", 2.into())]));
    }
}

#[test]
fn a_long_value_can_grow_change_shrink_and_go() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    let texts = (7990..8010).map(|length| "x".repeat(length).into());
    let lists = [1000, 1001, 400, 0, 2000].map(barcodes);
    for value in texts.chain([1.into()]).chain(lists) {
        let values = args([("a", value), ("b", barcodes(300))]);
        store.commit(&batch(values.clone(), [])).unwrap();
        assert_eq!(store.values().unwrap(), values);
    }
    let mut removal = Batch::default();
    removal.removed.push("a".into());
    store.commit(&removal).unwrap();
    assert_eq!(store.values().unwrap(), args([("b", barcodes(300))]));
    let db = Connection::open(store.path()).unwrap();
    let mut left = db.prepare("SELECT * FROM pieces WHERE name = 'a'").unwrap();
    assert!(!left.exists([]).unwrap());
}

#[test]
fn a_commit_that_fails_half_way_leaves_nothing() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    let nested = |levels| (0..levels).fold(Value::Int(1), |inner, _| vec![inner].into());
    let with = |levels| {
        let deep = record(1, "b", args([("deep", nested(levels))]));
        batch(args([("n", 1.into())]), [record(0, "a", args([])), deep])
    };
    let error = store.commit(&with(101)).unwrap_err().to_string();
    assert!(error.contains("\"deep\", which is nested"), "{error}");
    assert_eq!(store.values().unwrap(), args([]));

    store.commit(&with(100)).unwrap();
    let records = records_in(folder.path(), false, &Filter::default());
    assert_eq!(records, with(100).records);
}

#[test]
fn a_simulated_cell_neither_touches_nor_blocks_the_real_one() {
    let folder = tempdir().unwrap();
    let mut simulated = Store::open(folder.path(), true).unwrap();
    let written = batch(args([("n", 1.into())]), [record(0, "test", args([]))]);
    simulated.commit(&written).unwrap();
    for file in fs::read_dir(folder.path()).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(name.starts_with("simulated."), "{name}");
    }

    let mut real = Store::open(folder.path(), false).unwrap();
    assert!(real.is_new());
    assert_eq!(real.values().unwrap(), args([]));
    assert_eq!(records_in(folder.path(), false, &Filter::default()), []);
}

#[test]
fn a_store_that_was_deleted_in_use_acknowledges_nothing() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    fs::remove_file(store.path()).unwrap();
    let error = store.commit(&batch(awkward(), [])).unwrap_err();
    assert!(error.to_string().contains("deleted while in use"));
}

#[test]
fn a_power_cut_while_the_store_was_being_made_does_no_harm() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("cell.new"), "half a store").unwrap();
    assert!(Store::open(folder.path(), false).unwrap().is_new());
}

#[test]
fn memory_outlives_its_clone_and_can_fail() {
    let memory = Memory::default();
    let written = batch(args([("n", 1.into())]), [record(0, "test", args([]))]);
    memory.set_failing(true);
    assert!(memory.clone().commit(&written).is_err());
    assert_eq!(memory.clone().values().unwrap(), args([]));
    memory.set_failing(false);
    memory.clone().commit(&written).unwrap();
    assert_eq!(memory.records(), written.records);
}

#[test]
fn the_file_alone_holds_every_commit_after_tidying_or_closing() {
    let folder = tempdir().unwrap();
    let in_a_copy = || {
        let copy = tempdir().unwrap();
        let file = |folder: &Path| folder.join("cell.sqlite");
        fs::copy(file(folder.path()), file(copy.path())).unwrap();
        Store::open(copy.path(), false).unwrap().values().unwrap()
    };
    let [one, two] = [1, 2].map(|n| batch(args([("n", n.into())]), []));
    let mut store = Store::open(folder.path(), false).unwrap();
    store.commit(&one).unwrap();
    store.tidy();
    assert_eq!(in_a_copy(), one.values);
    store.commit(&two).unwrap();
    drop(store);
    assert_eq!(in_a_copy(), two.values);
}
