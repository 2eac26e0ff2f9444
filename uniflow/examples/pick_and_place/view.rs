//! The line from the side, over a table of what each flow is doing.

use crate::PARTS;
use crate::common::View;
use crate::machine::{B, DOWN, Part, ZONE};
use ratatui::crossterm::event::KeyCode;
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Row, Table};
use uniflow::Control;

/// The row that parts lie on.
const DECK: u16 = 8;

pub struct SideView {
    pub line: crate::Line,
    pub held: bool,
}

fn column(millimetres: f64) -> u16 {
    (millimetres / 10.0).round() as u16 + 4
}

fn part(part: Part) -> Span<'static> {
    let colour = if part.machined {
        Color::LightGreen
    } else {
        Color::Gray
    };
    format!("[{}]", part.number).fg(Color::Black).bg(colour)
}

impl SideView {
    fn machine(&self, pump: &Control, area: Rect, buffer: &mut Buffer) {
        let mut put = |centre: u16, row: u16, span: Span| {
            let width = span.width() as u16;
            let place = Rect::new(area.x + centre - width / 2, area.y + row, width, 1);
            span.render(place.intersection(area), buffer);
        };
        put(column(B), 1, "═".repeat(73).dark_gray());
        for row in 2..DECK + 3 {
            put(column(B - ZONE), row, "┊".yellow().dim());
            put(column(B + ZONE), row, "┊".yellow().dim());
        }
        put(column(B), 0, "zone B".yellow().dim());
        for (station, name) in self.line.stations.iter().zip(["A", "B", "C"]) {
            let x = column(station.x);
            station.top().inspect(|&top| put(x, DECK, part(top)));
            put(x, DECK + 1, "▀▀▀▀▀▀▀▀▀".blue());
            put(
                x,
                DECK + 2,
                format!("{name} ({})", station.parts.with(Vec::len)).bold(),
            );
        }
        if self.line.stage.borrow().spindle_on {
            let sparks = ["* ▼ ·", "· ▼ *"][(pump.now().as_millis() / 120 % 2) as usize];
            put(column(B), DECK - 1, sparks.light_yellow());
        }
        for (picker, colour) in [
            (&self.line.loader, Color::Cyan),
            (&self.line.unloader, Color::Magenta),
        ] {
            let picker = picker.borrow();
            let x = column(picker.x.borrow().position);
            let head = 3 + (picker.z.borrow().position / DOWN * f64::from(DECK - 4)).round() as u16;
            put(x, 1, "█████".fg(colour));
            (2..head).for_each(|row| put(x, row, "┃".fg(colour)));
            put(
                x,
                head,
                if picker.holding.is_some() {
                    "┏┻┓"
                } else {
                    "┏━┻━┓"
                }
                .fg(colour),
            );
            picker.holding.inspect(|&held| put(x, head + 1, part(held)));
        }
    }
}

impl View for SideView {
    fn draw(&mut self, pump: &Control, area: Rect, buffer: &mut Buffer) {
        let delivered = format!(
            " {} of {PARTS} delivered ",
            self.line.stations[2].parts.with(Vec::len)
        );
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .title(" pick and place ".bold())
            .title(
                Line::from(if self.held {
                    " held ".black().on_yellow()
                } else {
                    delivered.into()
                })
                .right_aligned(),
            )
            .title_bottom(" Space holds and resumes · Esc quits ".dim());
        let [above, below] = block.inner(area).layout(&Layout::vertical([DECK + 4, 9]));
        block.render(area, buffer);
        self.machine(pump, above, buffer);

        let flows = pump
            .flows()
            .into_iter()
            .filter(|(_, name)| &**name != "screen");
        let rows = flows.map(|(id, name)| match pump.runs_of(id).first() {
            Some(run) => {
                let waits_for = match run.waits_for.last() {
                    _ if run.held => "the hold to end".into(),
                    last => last.map_or(String::new(), ToString::to_string),
                };
                let time = format!("{:.1} s", run.in_step.as_secs_f64());
                Row::new([
                    name.to_string(),
                    run.place.task().into(),
                    run.place.step().into(),
                    time,
                    waits_for,
                ])
            }
            None => Row::new([name.to_string(), "idle".into()]).dim(),
        });
        let table = Table::new(rows, [14, 13, 10, 7, 26])
            .header(Row::new(["flow", "task", "step", "for", "waits for"]).bold());
        Widget::render(table, below.inner(Margin::new(2, 0)), buffer);
    }

    fn key(&mut self, pump: &Control, key: KeyCode) {
        if key == KeyCode::Char(' ') {
            self.held = !self.held;
            if self.held {
                pump.hold_all()
            } else {
                pump.resume_all()
            }
        }
    }
}
