//! One HTML page that needs no other file and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use uniflow_value::printable;

use super::text::{command, counted, lines, number, prose, seconds};
use super::timeline::timeline;
use super::{Entry, Results};
use crate::{Covered, Failure, Verdict};

impl Results {
    /// As a page: what failed, how often, how to see it again, and the timeline before it.
    pub fn html(&self) -> String {
        let (headline, cells) = (self.headline(), self.cell_names());
        let entries = || self.entries.iter().enumerate();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (headline) " · " (printable(&format!("uniflow {cells}"))) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 class=(if self.passed() { "good" } else { "bad" }) { (headline) }
                    @if let Some(cause) = &self.unfinished { pre #cause .box.bad { (lines(cause)) } }
                    (self.overview())
                    @if self.has_list() {
                        div #entries .rows { @for (index, entry) in entries() { (self.row(index, entry)) } }
                    }
                    @if !self.coverage.is_empty() {
                        section #coverage { h2 { "Coverage" } @for covered in &self.coverage { (coverage(covered)) } }
                    }
                    @for (index, entry) in entries().filter(|(_, it)| !it.trial.passed()) {
                        section.entry id={ "entry-" (index) } { (self.details(entry)) }
                    }
                }
            }
        };
        page.into_string()
    }

    fn is_sweep(&self) -> bool {
        self.extent.is_some()
    }

    /// The totals say all there is to say of a sweep's cases that passed.
    fn has_list(&self) -> bool {
        (self.entries.iter()).any(|entry| !self.is_sweep() || !entry.trial.passed())
    }

    fn overview(&self) -> Markup {
        let totals = self.totals();
        let date = format!("{:.0}", self.began);
        html! {
            @if self.planned > 0 {
                ul #totals {
                    li { b { (number(totals.passed + totals.failed)) } " run" }
                    li { b { (number(totals.passed)) } " passed" }
                    li.bad[totals.failed > 0] { b { (number(totals.failed)) } " failed" }
                    li.bad[totals.not_run > 0] { b { (number(totals.not_run)) } " not run" }
                }
            }
            @if !self.not_tried.is_empty() {
                div #not-tried .box { h2 { "Not tried" } (list(&self.not_tried)) }
            }
            @if !self.not_watched.is_empty() {
                div #not-watched .box { h2 { "Not watched" } (list(&self.not_watched)) }
            }
            dl #facts {
                @if !self.cells.is_empty() {
                    dt { @if self.cells.len() == 1 { "Cell" } @else { "Cells" } }
                    dd { (prose(&self.cell_names())) }
                }
                dt { "Began" } dd { time datetime=(date) { (date.replace('T', " ").replace('Z', " UTC")) } }
                dt { "Command" } dd { (command(&self.command)) }
                dt { "Folder" } dd { (prose(&self.folder)) }
                @if let Some(extent) = &self.extent { dt { "Extent" } dd { (extent) } }
            }
        }
    }

    fn row(&self, index: usize, entry: &Entry) -> Markup {
        let (trial, link) = (&entry.trial, format!("#entry-{index}"));
        let how = html! { " " span.quiet { "(" (trial.mode) ", " span.number { (seconds(trial.took)) } ")" } };
        html! {
            @match &trial.verdict {
                Verdict::Passed if self.is_sweep() => {}
                Verdict::Passed => { b.good { "passed" } div { (prose(&trial.name)) (how) } }
                Verdict::Failed(failure) if self.is_sweep() => {
                    b.bad { (number(entry.size)) " failed" }
                    div {
                        a href=(link) { "Expected: " (prose(&failure.expected)) }
                        div.quiet { "First: " (prose(&trial.name)) }
                    }
                }
                Verdict::Failed(_) => { b.bad { "failed" } div { a href=(link) { (prose(&trial.name)) } (how) } }
                Verdict::NotRun(_) => { b.bad { "not run" } div { a href=(link) { (prose(&trial.name)) } } }
            }
        }
    }

    fn details(&self, entry: &Entry) -> Markup {
        let trial = &entry.trial;
        html! {
            h2 { (prose(&trial.name)) }
            dl {
                @if self.cells.len() > 1 { dt { "Cell" } dd { (prose(&entry.cell)) } }
                @match &trial.verdict {
                    Verdict::Failed(failure) => (comparison(failure)),
                    Verdict::NotRun(reasons) => { dt { "Not run" } @for reason in reasons { dd.bad { (prose(reason)) } } }
                    Verdict::Passed => {}
                }
                @if self.is_sweep() {
                    dt { "How often" } dd.often { (often(entry, self.totals().passed + self.totals().failed)) }
                }
                dt { "Replay" }
                dd.replay {
                    (command(&entry.replay))
                    @if trial.mode == "mixed" { div.bad { "This moves real devices." } }
                }
            }
            @if let Verdict::Failed(failure) = &trial.verdict {
                @if !failure.doing.is_empty() { h3 { "At that moment" } (list(&failure.doing)) }
                (timeline(failure))
            }
        }
    }
}

fn list(lines: &[String]) -> Markup {
    html! { ul { @for line in lines { li { (prose(line)) } } } }
}

fn comparison(failure: &Failure) -> Markup {
    html! {
        @if failure.line > 0 {
            dt { "Line " (failure.line) }
            dd { code { (prose(&failure.step)) } " at " span.number { (seconds(failure.time)) } }
        }
        dt { "Expected" } dd { (prose(&failure.expected)) }
        dt { "Seen" } dd.bad { (prose(&failure.seen)) }
    }
}

fn often(entry: &Entry, run: usize) -> Markup {
    html! {
        (number(entry.size)) " of " (counted(run, "case"))
        @if entry.size > 1 {
            details {
                summary { (counted(entry.size - 1, "other case")) }
                ul {
                    @for (title, file) in &entry.others { li { (prose(title)) " " span.quiet.number { (file) } } }
                    @if entry.unnamed() > 0 { li { "and " (number(entry.unnamed())) " more, whose replays are in the same folder" } }
                }
            }
        }
    }
}

fn coverage(covered: &Covered) -> Markup {
    let missed = covered.missed.len();
    let share = html! { b { (number(covered.reached)) " of " (number(covered.reached + missed)) } " " (covered.what) };
    html! {
        @if missed == 0 {
            p { (share) }
        } @else {
            details { summary { (share) ", " (number(missed)) " missed" } (list(&covered.missed)) }
        }
    }
}
