//! Draws the live table: the state, the alarms, the flows, the log and the prompt.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{self, Block, Borders, Paragraph, Row, Wrap};
use uniflow_app::App;
use uniflow_control::{DeviceHealth, Outcome, Plan, Severity, Snapshot, State};
use uniflow_value::{Refusal, printable};

use super::prompt::Prompt;
use super::status;
use crate::log::Tail;

const HEADINGS: [&str; 4] = ["FLOW", "TASK: STEP", "FOR", "WAITS FOR"];

/// The most alarms shown, and the most questions. `status` lists them all.
const ALARMS: usize = 4;

/// The fewest lines left to the log, or to an answer, on a terminal of ordinary height.
const LOG_LINES: u16 = 6;

pub(super) struct Table {
    plan: Arc<Plan>,
    title: String,
    cell: Option<Snapshot>,
    /// Why the snapshot is not of the present.
    outdated: Option<&'static str>,
    /// Columns only grow, so that they stand still.
    widths: [usize; 3],
}

struct FlowRow {
    cells: [String; 4],
    colour: Color,
    is_quiet: bool,
}

impl Table {
    pub(super) fn new(app: &App) -> Table {
        let simulated = if app.world().is_some() {
            " (simulated)"
        } else {
            ""
        };
        let title = printable(&app.handle().plan().name) + simulated;
        Table {
            plan: app.handle().plan().clone(),
            title,
            cell: None,
            outdated: None,
            widths: [4, 10, 6],
        }
    }

    pub(super) fn update(&mut self, answer: Option<Result<Snapshot, Refusal>>) {
        self.outdated = match answer {
            Some(Ok(cell)) => {
                self.cell = Some(cell);
                None
            }
            Some(Err(_)) => Some("shutting down"),
            None => Some("the pump does not answer"),
        };
    }

    pub(super) fn draw(&mut self, frame: &mut Frame, tail: &Tail, typing: &mut Prompt) {
        let rows = self.cell.as_ref().map(flow_rows).unwrap_or_default();
        let alarms = Paragraph::new([self.question_lines(), self.alarm_lines()].concat())
            .wrap(Wrap { trim: false });
        let alarm_height = alarms.line_count(frame.area().width).min(2 * ALARMS + 1) as u16;
        let spare = frame
            .area()
            .height
            .saturating_sub(3 + alarm_height + LOG_LINES);
        let table_height = spare.min(rows.len().min(1000) as u16 + 1);
        let heights = [
            Length(1),
            Length(alarm_height),
            Length(table_height),
            Fill(1),
            Length(1),
        ];
        let [top, alarm_area, flows, log, prompt] = Layout::vertical(heights).areas(frame.area());
        frame.render_widget(self.headline(), top);
        frame.render_widget(alarms, alarm_area);
        self.draw_flows(frame, flows, rows);
        draw_log(frame, log, tail, &mut typing.scrolled);

        let line = Line::from(typing.text());
        let width = u16::try_from(line.width()).unwrap_or(u16::MAX);
        let hidden = width.saturating_sub(prompt.width.saturating_sub(1));
        frame.render_widget(Paragraph::new(line).scroll((0, hidden)), prompt);
        frame.set_cursor_position((width - hidden, prompt.y));
    }

    fn headline(&self) -> Line<'_> {
        let (state, colour) = match (self.outdated, &self.cell) {
            (None, Some(cell)) => (cell.state.name(), state_colour(cell.state)),
            (outdated, _) => (outdated.unwrap_or_default(), Color::Red),
        };
        Line::from(vec![
            format!(" {} ", state.to_uppercase())
                .fg(colour)
                .reversed()
                .bold(),
            format!(" {}  ", self.title).bold(),
            Span::raw(
                self.cell
                    .as_ref()
                    .map(|cell| status::totals(&self.plan, cell))
                    .unwrap_or_default(),
            ),
        ])
    }

    fn question_lines(&self) -> Vec<Line<'static>> {
        let questions = self
            .cell
            .iter()
            .flat_map(|cell| &cell.questions)
            .take(ALARMS);
        questions
            .map(|question| {
                Line::from(printable(&status::question(question)))
                    .cyan()
                    .bold()
            })
            .collect()
    }

    fn alarm_lines(&self) -> Vec<Line<'static>> {
        let mut alarms: Vec<_> = self.cell.iter().flat_map(|cell| &cell.alarms).collect();
        alarms.sort_by_key(|alarm| alarm.severity == Severity::Warning);
        let mut lines: Vec<_> = (alarms.iter().take(ALARMS))
            .map(|alarm| {
                let colour = if alarm.severity == Severity::Alarm {
                    Color::Red
                } else {
                    Color::Yellow
                };
                Line::from(printable(&status::alarm(alarm))).fg(colour)
            })
            .collect();
        if alarms.len() > ALARMS {
            lines.push(format!("and {} more: type `status`", alarms.len() - ALARMS).into());
        }
        lines
    }

    fn draw_flows(&mut self, frame: &mut Frame, area: Rect, mut rows: Vec<FlowRow>) {
        let room = usize::from(area.height.saturating_sub(1));
        let mut left_out = 0;
        if rows.len() > room {
            // Flows with nothing to tell give way first.
            rows.sort_by_key(|row| row.is_quiet);
            left_out = rows.drain(room.saturating_sub(1)..).len();
        }
        for (column, width) in self.widths.iter_mut().enumerate() {
            let needed = rows.iter().map(|row| Span::raw(&row.cells[column]).width());
            *width = needed
                .fold(*width, usize::max)
                .min(usize::from(area.width) * 3 / 10);
        }
        let widths = self.widths.iter().map(|width| Length(*width as u16));
        let rows = rows
            .into_iter()
            .map(|row| Row::new(row.cells).fg(row.colour));
        let table = widgets::Table::new(rows, widths.chain([Fill(1)]));
        frame.render_widget(table.header(Row::new(HEADINGS).bold()), area);
        if left_out > 0
            && let Some(last) = area.rows().next_back()
        {
            frame.render_widget(format!("and {left_out} more: type `status`").dim(), last);
        }
    }
}

fn draw_log(frame: &mut Frame, area: Rect, tail: &Tail, scrolled: &mut usize) {
    let block = Block::new()
        .borders(Borders::TOP)
        .title("─ Type `help`. Ctrl-C stops every device and exits ");
    let inner = block.inner(area);
    let lines = tail.last(usize::from(inner.height) + *scrolled);
    let lines: Vec<_> = lines
        .iter()
        .map(|line| Line::from(without_date(line)))
        .collect();
    let log = Paragraph::new(lines).wrap(Wrap { trim: false });
    let above = log
        .line_count(inner.width)
        .saturating_sub(inner.height.into());
    *scrolled = above.min(*scrolled);
    let above = above - *scrolled;
    frame.render_widget(block.dim(), area);
    frame.render_widget(log.scroll((above as u16, 0)).not_dim(), inner);
}

/// A line of the log starts like `2030-01-02T03:04:05.678901Z`, which is a third of a narrow screen.
fn without_date(line: &str) -> &str {
    match line.split_once("Z ") {
        Some((stamp, rest)) if stamp.len() == 26 && stamp.starts_with("20") => rest.trim_start(),
        _ => line,
    }
}

fn state_colour(state: State) -> Color {
    match state {
        State::Execute => Color::Green,
        _ if state.is_aborted() => Color::Red,
        _ if state.is_at_rest() => Color::Reset,
        _ => Color::Yellow,
    }
}

/// A row for each run, and one for each flow that has none.
fn flow_rows(cell: &Snapshot) -> Vec<FlowRow> {
    let troubled = cell
        .devices
        .iter()
        .filter(|device| device.health != DeviceHealth::Up);
    let troubled: HashMap<_, _> = troubled.map(|device| (&device.name, device)).collect();
    let mut rows = Vec::new();
    let mut add = |cells: [&str; 4], colour, is_quiet| {
        rows.push(FlowRow {
            cells: cells.map(printable),
            colour,
            is_quiet,
        });
    };
    for flow in &cell.flows {
        let name = &*flow.name;
        if let Some(device) = troubled.get(&flow.name) {
            add(
                [name, device.health.name(), "", &device.message],
                Color::Red,
                false,
            );
        } else if flow.runs.is_empty() {
            let failed = flow
                .last
                .as_ref()
                .filter(|last| last.outcome == Outcome::Failed);
            let failure = failed
                .and_then(|_| status::last_trouble(flow))
                .unwrap_or_default();
            add([name, "idle", "", &failure], Color::DarkGray, true);
        }
        for run in &flow.runs {
            let (waiting, colour) = match status::run_state(run) {
                "running" => (status::waiting(run), Color::Reset),
                state => (format!("[{state}] {}", status::waiting(run)), Color::Yellow),
            };
            let place = format!("{}: {}", run.run.task, run.step);
            add(
                [name, &place, &status::seconds(run.in_step), &waiting],
                colour,
                false,
            );
        }
    }
    rows
}
