//! One HTML page that needs no other file and runs no script.

use std::time::Duration;

use indexmap::IndexMap;
use maud::{DOCTYPE, Markup, PreEscaped, html as markup};
use uniflow_value::printable;

use crate::{Failure, Span, Trial, Verdict};

/// How much of the time before a failure is drawn, at most.
const WINDOW: Duration = Duration::from_secs(10);

/// The trials as a page, with the timeline before each failure.
pub fn html(trials: &[Trial]) -> String {
    let passed = trials.iter().filter(|trial| trial.passed()).count();
    let page = markup! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "uniflow bench" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (passed) " of " (trials.len()) " scenarios passed" }
                table {
                    tr { th { "Result" } th { "Scenario" } th { "Mode" } th.number { "Cell time" } }
                    @for (index, trial) in trials.iter().enumerate() { (row(index, trial)) }
                }
                @for (index, trial) in trials.iter().enumerate().filter(|(_, it)| !it.passed()) {
                    section id={ "trial-" (index) } {
                        h2 { (printable(&trial.name)) }
                        p.quiet { (printable(&trial.file)) }
                        @match &trial.verdict {
                            Verdict::Failed(failure) => (details(failure)),
                            Verdict::NotRun(reasons) => (list(reasons)),
                            Verdict::Passed => {}
                        }
                    }
                }
            }
        }
    };
    page.into_string()
}

fn seconds(time: Duration) -> String {
    format!("{:.3} s", time.as_secs_f64())
}

fn row(index: usize, trial: &Trial) -> Markup {
    let name = printable(&trial.name);
    markup! {
        tr {
            @match trial.verdict {
                Verdict::Passed => td.good { "passed" },
                Verdict::Failed(_) => td.bad { "failed" },
                Verdict::NotRun(_) => td.bad { "not run" },
            }
            td { @if trial.passed() { (name) } @else { a href={ "#trial-" (index) } { (name) } } }
            td { (trial.mode) }
            td.number { (seconds(trial.took)) }
        }
    }
}

fn list(lines: &[String]) -> Markup {
    markup! { ul { @for line in lines { li { (printable(line)) } } } }
}

fn details(failure: &Failure) -> Markup {
    markup! {
        dl {
            @if failure.line > 0 {
                dt { "Line " (failure.line) }
                dd { code { (printable(&failure.step)) } " at " (seconds(failure.time)) }
            }
            dt { "Expected" } dd { (printable(&failure.expected)) }
            dt { "Seen" } dd.bad { (printable(&failure.seen)) }
        }
        (list(&failure.doing))
        @if !failure.timeline.is_empty() {
            h3 { "Timeline" }
            (chart(failure))
            details {
                summary { "The last " (failure.timeline.len()) " events" }
                table {
                    @for moment in &failure.timeline {
                        tr.notable[moment.notable] {
                            td.number { (seconds(moment.time)) }
                            td { (printable(&moment.text)) }
                        }
                    }
                }
            }
        }
    }
}

/// A row for each task with its steps as bars, and a line across all for each notable event.
fn chart(failure: &Failure) -> Markup {
    // A cell that hung did its last work long before the failure.
    let last = failure
        .timeline
        .last()
        .map_or(failure.time, |last| last.time);
    let to = failure.time.min(last + WINDOW / 5).max(last);
    let from = to.saturating_sub(WINDOW).max(failure.timeline[0].time);
    let width = (to.saturating_sub(from)).max(Duration::from_millis(1));
    let share = |time: Duration| 100.0 * time.min(to).saturating_sub(from).div_duration_f64(width);
    let mut rows = IndexMap::<_, Vec<&Span>>::new();
    for span in failure
        .spans
        .iter()
        .filter(|span| span.end.is_none_or(|end| end >= from))
    {
        rows.entry(&span.task).or_default().push(span);
    }
    let marks = failure
        .timeline
        .iter()
        .filter(|it| it.notable && it.time >= from);
    markup! {
        div.chart {
            @for (task, spans) in &rows {
                div.label { (printable(task)) }
                div.lane {
                    @for span in spans {
                        @let (start, end) = (span.start, span.end.unwrap_or(failure.time));
                        div.bar.running[span.end.is_none()]
                            style=(format!("left:{:.2}%;width:{:.2}%", share(start), share(end) - share(start)))
                            title={ (printable(&span.step)) ": " (seconds(start)) " to " (seconds(end)) } {
                            (printable(&span.step))
                        }
                    }
                }
            }
            div.label { "bench, states, alarms" }
            div.lane {
                @for mark in marks.clone() {
                    div.mark style=(format!("left:{:.2}%", share(mark.time))) title=(printable(&mark.text)) {}
                }
            }
            div {}
            div.axis { span { (seconds(from)) } span { (seconds(to)) } }
        }
        table { @for mark in marks { tr { td.number { (seconds(mark.time)) } td { (printable(&mark.text)) } } } }
    }
}
