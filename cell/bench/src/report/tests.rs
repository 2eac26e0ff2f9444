//! Sweeps that are too large, or end too exactly, to run for a test.

use uniflow_control::Registry;

use crate::{Covered, Failure, Finding, Results, Subject, SweepReport};

fn results(sweep: &SweepReport) -> Results {
    let mut registry = Registry::default();
    uniflow_sim::register(&mut registry);
    let cell = "../../config/cells/pick_and_place.yaml".as_ref();
    let subject = Subject::load(cell, &registry).unwrap();
    let mut results = Results::of_sweep("uniflow sweep".into(), "cell".into());
    results.add_sweep(&subject, sweep, Finding::file_name);
    results.finish();
    results
}

fn sweep(cases: usize, failed: usize) -> SweepReport {
    let finding = |number| Finding {
        number,
        title: format!("fault {number}"),
        scenario: String::new(),
        failure: *Failure::new("this", "that"),
    };
    SweepReport {
        planned: 14_003,
        cases,
        findings: (1..=failed).map(finding).collect(),
        ..SweepReport::default()
    }
}

#[test]
fn a_large_group_is_counted_in_full_and_named_in_part() {
    let results = results(&sweep(14_003, 1_200));
    for report in [results.html(), results.junit()] {
        assert!(report.contains("1,200 of 14,003 cases failed"));
        assert!(report.contains("fault 51") && !report.contains("fault 52"));
        assert!(report.contains("and 1,149 more"));
    }
}

#[test]
fn cases_that_were_not_run_are_errors_even_if_all_the_others_passed() {
    let results = results(&sweep(14_000, 0));
    let (page, counts) = (results.html(), r#"tests="14003" failures="0" errors="3""#);
    assert!(page.contains(r#"<h1 class="bad">3 of 14,003 cases not run"#));
    assert!(results.junit().contains(counts) && results.junit().contains("<error"));
}

#[test]
fn the_page_names_what_the_cases_missed() {
    let covered = |what, missed: &[&str]| Covered {
        what,
        reached: 40,
        missed: missed.iter().map(|name| name.to_string()).collect(),
    };
    let sweep = SweepReport {
        coverage: vec![
            covered("steps", &["job.park", "<i>"]),
            covered("inputs", &[]),
        ],
        ..sweep(14_003, 0)
    };
    let page = results(&sweep).html();
    assert!(page.contains("40 of 42</b> steps") && page.contains("40 of 40</b> inputs"));
    assert!(page.contains("<li>job.park</li><li>&lt;i&gt;</li>"));
}
