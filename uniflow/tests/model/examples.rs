//! Each example, run headless, checks its own invariant.

use std::process::{Command, Output};

/// `cargo test` builds the examples beside the folder that this test is in.
fn run(name: &str, arguments: &[&str]) -> Output {
    let path = std::env::current_exe()
        .unwrap()
        .parent()
        .unwrap()
        .with_file_name("examples")
        .join(name);
    let output = Command::new(path)
        .arg("--headless")
        .args(arguments)
        .env_remove("SUMMARISER_KEY")
        .output();
    output.expect(
        "the examples are built by `cargo test` without `--test`, or by `cargo build --examples`",
    )
}

fn check(name: &str, conclusion: &str) {
    let output = run(name, &[]);
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(conclusion),
        "{output:?}"
    );
}

#[test]
fn shared_buffer() {
    check("shared_buffer", "in order: ping pong ping");
}

#[test]
fn queue_drain() {
    check("queue_drain", "all 14 items in order, in 3 runs");
}

#[test]
fn message_dispatch() {
    check("message_dispatch", "every order shipped");
}

#[test]
fn simulator() {
    check("simulator", "nobody moved in 10 paused frames");
}

#[test]
fn city_traffic() {
    check("city_traffic", "15 cars drove for 60s without a collision");
}

#[test]
fn pick_and_place() {
    check("pick_and_place", "6 parts delivered");
}

#[test]
fn http_chain() {
    check("http_chain", "summary: Rain until noon.");
}

#[test]
fn http_chain_names_the_call_that_failed() {
    let output = run("http_chain", &["not a url", "nor this"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).starts_with("job fetch: "),
        "{output:?}"
    );
}
