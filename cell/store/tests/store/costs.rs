//! What the store reads and writes, as the system counts it for the test's thread.

use tempfile::{TempDir, tempdir};
use uniflow_store::{Storage, Store};

use crate::*;

const READ: &str = "rchar: ";
const WRITTEN: &str = "wchar: ";

/// How many pages of 4 KiB `work` reads or writes.
fn pages(which: &str, work: impl FnOnce()) -> u64 {
    let bytes = || -> u64 {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        let count = counts.lines().find_map(|line| line.strip_prefix(which));
        count.unwrap().parse().unwrap()
    };
    let before = bytes();
    work();
    (bytes() - before) / 4096
}

/// A closed store with a record at each of these seconds.
fn store_with(seconds: impl Iterator<Item = u64>) -> TempDir {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    store.commit(&batch(awkward(), wide(seconds))).unwrap();
    folder
}

#[test]
fn opening_reads_only_the_way_to_the_last_record() {
    let [empty, full] = [0, 8000].map(|count| {
        let folder = store_with(0..count);
        pages(READ, || drop(Store::open(folder.path(), false).unwrap()))
    });
    assert!(full <= empty + 3, "{full} pages against {empty}");
}

#[test]
fn a_range_of_time_is_found_without_reading_the_rest() {
    // One record was made while the clock was far ahead.
    let folder = store_with((0..10).chain([1_000_000]).chain(10..8000));
    for (since, until, count) in [
        (Some(7990), None, 11),
        (Some(4000), Some(4010), 10),
        (None, Some(20), 20),
    ] {
        let filter = between(since, until);
        let read = pages(READ, || {
            assert_eq!(records_in(folder.path(), false, &filter).len(), count);
        });
        assert!(read < 40, "{read} pages for {filter:?}");
    }
}

#[test]
fn adding_to_a_list_writes_no_more_for_a_long_one() {
    let [short, long] = [200, 9000].map(|length| {
        let folder = tempdir().unwrap();
        let mut store = Store::open(folder.path(), false).unwrap();
        let mut keep = |length| {
            let list = args([("codes", barcodes(length))]);
            store.commit(&batch(list, [])).unwrap();
        };
        keep(length);
        pages(WRITTEN, || (1..=200).for_each(|more| keep(length + more)))
    });
    assert!(long < short * 3 / 2, "{long} pages against {short}");
}
