//! JUnit XML. Whatever was not run is an error, so that no CI shows it as green.

use std::time::Duration;

use maud::{Markup, PreEscaped, html};
use uniflow_value::printable;

use super::text::{counted, lines, number};
use super::{Entry, Results};
use crate::{Failure, Verdict};

impl Results {
    /// As JUnit XML. The suite counts every case, and a group of them is one `testcase`.
    pub fn junit(&self) -> String {
        let totals = self.totals();
        let listed: usize = self.entries.iter().map(|entry| entry.size).sum();
        let unlisted = self.planned.saturating_sub(listed);
        // An early end is an error even if it left nothing undone.
        let errors = totals.not_run.max(self.unfinished.is_some().into());
        let has_unlisted_error = unlisted > 0 || errors > totals.not_run;
        let name = format!("uniflow {}", self.cell_names());
        let document = html! {
            (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
            testsuites {
                testsuite name=(printable(&name)) timestamp=(format!("{:.0}", self.began))
                    tests=(totals.passed + totals.failed + errors) failures=(totals.failed) errors=(errors)
                    time=(time(self.cell_time)) {
                    properties {
                        @for (name, value) in self.properties() {
                            property name=(name) value=(printable(&value)) {}
                        }
                    }
                    @for entry in &self.entries { (testcase(entry)) }
                    @if has_unlisted_error { (self.early_end(unlisted)) }
                    // Not every CI shows the properties.
                    system-out {
                        @for (name, value) in self.properties() { (name) ": " (printable(&value)) "\n" }
                    }
                }
            }
            "\n"
        };
        document.into_string()
    }

    fn properties(&self) -> Vec<(&'static str, String)> {
        let mut all = vec![("result", self.headline())];
        let cause = self.unfinished.as_deref().and_then(|it| it.lines().next());
        all.extend(cause.map(|cause| ("cause", cause.into())));
        all.extend(self.cells.iter().map(|cell| ("cell", cell.clone())));
        all.push(("command", self.command.clone()));
        all.push(("folder", self.folder.clone()));
        if self.planned > 0 {
            let totals = self.totals();
            all.push(("run", (totals.passed + totals.failed).to_string()));
            all.push(("passed", totals.passed.to_string()));
            all.push(("failed", totals.failed.to_string()));
            all.push(("not run", totals.not_run.to_string()));
        }
        all.extend(self.extent.iter().map(|extent| ("extent", extent.clone())));
        all.extend(self.not_tried.iter().map(|it| ("not tried", it.clone())));
        all.extend(
            self.not_watched
                .iter()
                .map(|it| ("not watched", it.clone())),
        );
        all
    }

    fn early_end(&self, not_run: usize) -> Markup {
        let name = match not_run {
            0 => "the run did not finish".into(),
            _ => format!(
                "the run did not finish: {} not run",
                counted(not_run, self.unit)
            ),
        };
        let cause = self.unfinished.as_deref().unwrap_or_default();
        let message = printable(cause.lines().next().unwrap_or(&name));
        html! {
            testcase name=(name) classname="uniflow" {
                error type="not run" message=(message) { (lines(cause)) }
            }
        }
    }
}

fn time(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

fn testcase(entry: &Entry) -> Markup {
    let trial = &entry.trial;
    let mut name = printable(&trial.name);
    if !entry.others.is_empty() {
        name += &format!(", and {} more like it", number(entry.size - 1));
    }
    html! {
        testcase name=(name) classname={ "uniflow." (trial.mode) } file=(printable(&trial.file)) time=(time(trial.took)) {
            @match &trial.verdict {
                Verdict::Passed => {}
                Verdict::Failed(failure) => (failed(entry, failure)),
                Verdict::NotRun(reasons) => {
                    error type="not run" message=(printable(&reasons.join("; "))) { (replay(entry)) }
                }
            }
        }
    }
}

fn failed(entry: &Entry, failure: &Failure) -> Markup {
    html! {
        failure message={ "expected " (printable(&failure.expected)) "; seen " (printable(&failure.seen)) } {
            (failure) "\n"
            (replay(entry))
            @if entry.size > 1 { "\n  " (counted(entry.size, "case")) " failed like this" }
            @for (title, file) in &entry.others { "\n  also: " (printable(title)) " (" (file) ")" }
            @if entry.unnamed() > 0 { "\n  and " (number(entry.unnamed())) " more" }
        }
    }
}

fn replay(entry: &Entry) -> Markup {
    html! { "  cell:     " (printable(&entry.cell)) "\n  replay:   " (printable(&entry.replay)) }
}
