//! Which folder a cell finds, after each thing that can happen to its file.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;
use uniflow_store::{Owner, Store};

struct Computer(TempDir);

impl Computer {
    fn new() -> Computer {
        Computer(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs the cell `name` from `file`, and gives its folder's name or the refusal.
    fn run(&self, name: &str, file: &str, text: &str, output: &str) -> String {
        fs::write(self.path(file), text).unwrap();
        let owner = Owner::new(name, &self.path(file), text, [output.to_owned()].into());
        match owner.folder_in(&self.path("home"), true) {
            Ok(folder) => {
                let store = Store::open(&folder, false).unwrap();
                owner.sign(&folder, store.is_new()).unwrap();
                folder.file_name().unwrap().display().to_string()
            }
            Err(doubt) => format!("refused: {doubt}"),
        }
    }
}

#[test]
fn a_cell_finds_its_own_store_and_is_refused_where_nobody_can_tell() {
    // The first cell is `press`, from the file `a` with the text `1`, and drives `coil`.
    for (a_stays, name, file, text, output, found) in [
        (true, "press", "a", "2", "other", "press"),
        (false, "press", "b", "2", "coil", "press"),
        (false, "b", "b", "1", "coil", "press"),
        (true, "press", "b", "2", "other", "press.2"),
        (true, "drill", "b", "2", "coil", "drill"),
        (true, "drill", "a", "2", "other", "drill"),
        (true, "press", "b", "2", "coil", "refused"),
        (false, "press", "b", "2", "other", "refused"),
        (true, "renamed", "a", "2", "coil", "refused"),
    ] {
        let computer = Computer::new();
        assert_eq!(computer.run("press", "a", "1", "coil"), "press");
        if !a_stays {
            fs::remove_file(computer.path("a")).unwrap();
        }
        for _again in 0..2 {
            let result = computer.run(name, file, text, output);
            let case = (a_stays, name, file, text, output);
            assert_eq!(result.split(':').next(), Some(found), "{case:?}");
        }
    }
}

#[test]
fn names_that_make_the_same_folder_name_do_not_share_it() {
    let computer = Computer::new();
    assert_eq!(computer.run("line 1", "a", "1", "coil"), "line_1");
    assert_eq!(computer.run("line/1", "b", "2", "other"), "line_1.2");
}

#[test]
fn a_link_to_the_next_release_keeps_the_store_and_one_to_another_machine_does_not() {
    let computer = Computer::new();
    for (file, output, found) in [
        ("1", "coil", "c"),
        ("2", "coil", "c"),
        ("3", "other", "c.2"),
    ] {
        let _ = fs::remove_file(computer.path("current"));
        symlink(computer.path(file), computer.path("current")).unwrap();
        assert_eq!(computer.run("c", "current", file, output), found);
    }
}

#[test]
fn a_folder_that_was_put_aside_is_not_found_again() {
    let computer = Computer::new();
    computer.run("press", "a", "1", "coil");
    fs::rename(computer.path("home/press"), computer.path("home/aside")).unwrap();
    assert_eq!(computer.run("press", "a", "1", "coil"), "press");
}

#[test]
fn a_numbered_folder_that_has_lost_its_note_is_not_passed_over() {
    let computer = Computer::new();
    computer.run("press", "a", "1", "coil");
    computer.run("press", "b", "2", "other");
    fs::remove_file(computer.path("home/press.2/owner.json")).unwrap();
    assert_eq!(computer.run("press", "a", "1", "coil"), "press");
    assert!(
        computer
            .run("press", "b", "2", "other")
            .contains("press.2 may be")
    );
}
