//! A start does not read the old records, so whoever reads them must notice what is wrong.

use tempfile::tempdir;
use uniflow_store::{Storage, Store};

use crate::*;

/// What a reader gives: the records, and the errors.
fn read(folder: &Path, filter: &Filter) -> (Vec<Record>, Vec<String>) {
    let (mut records, mut errors) = (Vec::new(), Vec::new());
    match Reader::open(folder, false) {
        Ok(reader) => reader.records(filter).for_each(|read| match read {
            Ok(record) => records.push(record),
            Err(error) => errors.push(error.to_string()),
        }),
        Err(error) => errors.push(error.to_string()),
    }
    (records, errors)
}

#[test]
fn no_damage_to_a_page_gives_a_wrong_value_or_loses_a_record_unnoticed() {
    let original = tempdir().unwrap();
    let values = args([("n", 1.into()), ("codes", barcodes(500)), ("m", 2.into())]);
    let written = batch(values, wide((0..30).chain(10..40)));
    let mut store = Store::open(original.path(), false).unwrap();
    store.commit(&written).unwrap();
    drop(store);
    let whole = fs::read(original.path().join("cell.sqlite")).unwrap();

    // A page begins with its type, and has its count of rows at 3 and 4. It ends with a row.
    let spoilers: [fn(&mut [u8]); 6] = [
        |page| page.fill(0),
        |page| page[4] = page[4].wrapping_sub(1),
        |page| page[9] ^= 4,
        |page| page[11] ^= 1,
        |page| page[4091] ^= 1,
        |page| page[4095] ^= 1,
    ];
    for (number, start) in (0..whole.len()).step_by(4096).enumerate() {
        for (how, spoil) in spoilers.iter().enumerate() {
            let (folder, mut bytes) = (tempdir().unwrap(), whole.clone());
            spoil(&mut bytes[start..start + 4096]);
            fs::write(folder.path().join("cell.sqlite"), bytes).unwrap();
            let case = format!("page {number}, spoiler {how}");

            let mut records = written.records.clone();
            match Store::open(folder.path(), false) {
                Ok(mut store) => {
                    assert_eq!(store.values().unwrap(), written.values, "{case}");
                    let more = batch(args([]), wide(40..50));
                    if store.commit(&more).is_ok() {
                        records.extend(more.records);
                    }
                }
                Err(error) => assert!(error.to_string().contains("damaged"), "{case}: {error}"),
            }
            for filter in [between(None, None), between(Some(15), Some(45))] {
                let (found, errors) = read(folder.path(), &filter);
                let is_whole = found == within(&records, &filter);
                assert!(is_whole || !errors.is_empty(), "{case}");
            }
        }
    }
}

#[test]
fn the_records_of_a_damaged_page_are_named_and_all_others_are_read() {
    for (lost, named) in [(6..12, "records 7 to 12"), (24..30, "records 25 to 30")] {
        let folder = tempdir().unwrap();
        let mut written = batch(args([]), wide(0..30));
        written.records[lost.start].source = "on.the.damaged.page".into();
        let mut store = Store::open(folder.path(), false).unwrap();
        store.commit(&written).unwrap();
        let path = store.path().to_owned();
        drop(store);
        edit(&path, |bytes| {
            let is_marked = |page: &&mut [u8]| page.windows(7).any(|text| text == b"damaged");
            let pages = bytes.chunks_mut(4096).filter(is_marked);
            pages.for_each(|page| page.fill(0));
        });

        let (found, errors) = read(folder.path(), &Filter::default());
        assert!(errors.len() == 1 && errors[0].contains(named), "{errors:?}");
        written.records.drain(lost);
        assert_eq!(found, written.records);
    }
}

#[test]
fn missing_records_are_named_to_whoever_may_have_asked_for_them() {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path(), false).unwrap();
    store.commit(&batch(args([]), wide(1..=1000))).unwrap();
    let gaps = "DELETE FROM records WHERE id BETWEEN 100 AND 400 OR id = 1000";
    sql(store.path(), gaps);

    let (found, errors) = read(folder.path(), &Filter::default());
    assert_eq!((found.len(), errors.len()), (698, 2), "{errors:?}");
    assert!(errors[0].contains("(records 100 to 400 cannot be found)"));
    assert!(errors[1].contains("(record 1000 cannot be found)"));
    let (found, errors) = read(folder.path(), &between(Some(90), Some(200)));
    assert_eq!((found.len(), errors.len()), (10, 1), "{errors:?}");
    let (found, errors) = read(folder.path(), &between(Some(600), Some(700)));
    assert_eq!((found.len(), errors.len()), (100, 0), "{errors:?}");
}
