//! The steps and events before a failure, as a chart.

use std::time::Duration;

use indexmap::IndexMap;
use maud::{Markup, html};
use uniflow_value::printable;

use super::text::{counted, prose, seconds};
use crate::{Failure, Fate, Moment, Span};

/// How much of the time before a failure is drawn, at most.
const WINDOW: Duration = Duration::from_secs(10);

/// How a step is drawn. The class gives it a pattern as well as a colour.
struct Look {
    class: &'static str,
    sign: Option<&'static str>,
    words: &'static str,
}

fn look(fate: Fate) -> Look {
    let (class, sign, words) = match fate {
        Fate::Done => ("done", None, "done"),
        Fate::TimedOut => ("timed-out", Some("T"), "timed out"),
        Fate::Failed => ("failed", Some("×"), "failed"),
        Fate::Cancelled => ("cancelled", Some("C"), "cancelled"),
        Fate::Waiting => ("waiting", Some("…"), "still waiting"),
    };
    Look { class, sign, words }
}

/// The stretch of time that is drawn.
struct Window {
    from: Duration,
    to: Duration,
}

impl Window {
    /// How far across `time` is, in percent.
    fn share(&self, time: Duration) -> f64 {
        let width = (self.to.saturating_sub(self.from)).max(Duration::from_millis(1));
        let offset = time.min(self.to).saturating_sub(self.from);
        100.0 * offset.div_duration_f64(width)
    }
}

pub(super) fn timeline(failure: &Failure) -> Markup {
    let Some(first) = failure.timeline.first() else {
        return html! {};
    };
    // A cell that hung did its last work long before the failure, though its signals may go on.
    let steps = failure.spans.iter().map(|it| it.end.unwrap_or(it.start));
    let events = failure
        .timeline
        .iter()
        .filter(|it| it.notable)
        .map(|it| it.time);
    let last = steps.chain(events).max().unwrap_or(failure.time);
    let to = failure.time.min(last + WINDOW / 5).max(last);
    let from = to.saturating_sub(WINDOW).max(first.time);
    let notable = |moment: &&Moment| moment.notable && moment.time >= from;
    let marks: Vec<_> = failure.timeline.iter().filter(notable).collect();
    html! {
        h3 { "Timeline" }
        (legend())
        (chart(failure, &marks, &Window { from, to }))
        @if to < failure.time {
            p.quiet { "No step began or ended from then until the failure at " span.number { (seconds(failure.time)) } "." }
        }
        (troubled(failure))
        @if !marks.is_empty() {
            h4 { "The bench, states and alarms" }
            div.rows { @for mark in marks { span.number { (seconds(mark.time)) } div { (prose(&mark.text)) } } }
        }
        details {
            summary { "The last " (counted(failure.timeline.len(), "event")) }
            div.rows {
                @for moment in &failure.timeline {
                    span.number { (seconds(moment.time)) }
                    div.notable[moment.notable] { (prose(&moment.text)) }
                }
            }
        }
    }
}

fn legend() -> Markup {
    let fates = [
        Fate::Done,
        Fate::TimedOut,
        Fate::Failed,
        Fate::Cancelled,
        Fate::Waiting,
    ];
    html! {
        ul.legend {
            @for look in fates.map(look) {
                li { span class={ "swatch " (look.class) } {} (sign(&look)) " " (look.words) }
            }
        }
    }
}

fn sign(look: &Look) -> Markup {
    html! { @if let Some(sign) = look.sign { span class={ "sign " (look.class) } { (sign) } } }
}

/// A row for each task with its steps as bars, and one with a mark for each notable event.
fn chart(failure: &Failure, marks: &[&Moment], window: &Window) -> Markup {
    let mut rows = IndexMap::<_, Vec<&Span>>::new();
    let is_shown = |span: &&Span| span.end.is_none_or(|end| end >= window.from);
    for span in failure.spans.iter().filter(is_shown) {
        rows.entry(&span.task).or_default().push(span);
    }
    html! {
        div.chart {
            @for (task, spans) in &rows {
                div.label { (prose(task)) }
                div.lane { @for span in spans { (bar(span, span.end.unwrap_or(failure.time), window)) } }
            }
            div.label { "bench, states, alarms" }
            div.lane {
                @for mark in marks {
                    div.mark style=(format!("left:{:.2}%", window.share(mark.time))) title=(printable(&mark.text)) {}
                }
            }
            div.axis.quiet { span { (seconds(window.from)) } span { (seconds(window.to)) } }
        }
    }
}

/// The sign lies over the end of the bar and is no part of it, since a step can fail in no time.
fn bar(span: &Span, end: Duration, window: &Window) -> Markup {
    let (look, step) = (look(span.fate), printable(&span.step));
    let (left, right) = (window.share(span.start), window.share(end));
    let title = format!(
        "{step}: {} to {}, {}",
        seconds(span.start),
        seconds(end),
        look.words
    );
    html! {
        div class={ "bar " (look.class) } style=(format!("left:{left:.2}%;width:{:.2}%", right - left)) title=(title) {
            span { (step) }
        }
        @if let Some(sign) = look.sign {
            span class={ "sign " (look.class) } style=(format!("left:max({left:.2}%,{right:.2}% - 16px)")) title=(title) { (sign) }
        }
    }
}

/// In words, the steps that went wrong or have not ended, even from before the chart begins.
fn troubled(failure: &Failure) -> Markup {
    let is_troubled = |span: &&Span| !matches!(span.fate, Fate::Done | Fate::Cancelled);
    let spans: Vec<_> = failure.spans.iter().filter(is_troubled).collect();
    html! {
        @if !spans.is_empty() {
            h4 { "Steps that timed out, failed or still wait" }
            div.rows.troubled {
                @for span in spans {
                    @let (look, end) = (look(span.fate), span.end.unwrap_or(failure.time));
                    span.number { (seconds(end)) }
                    div {
                        (sign(&look)) " " (prose(&format!("{}.{}", span.task, span.step))) " "
                        b { (look.words) } " after " span.number { (seconds(end.saturating_sub(span.start))) }
                    }
                }
            }
        }
    }
}
