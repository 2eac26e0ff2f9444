//! Five runners and a renderer share one clock. Type `pause`, `resume` or `speed N`: the runners
//! obey, while drawing, which is on real time, goes on.

mod common;

use common::{View, ms};
use ratatui::crossterm::event::KeyCode;
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, LineGauge, Padding};
use uniflow::prelude::*;
use uniflow::{Control, Silent};

const LAP: u32 = 100;
const RUNNERS: [(&str, u64, Color); 5] = [
    ("cheetah", 30, Color::Yellow),
    ("hare", 45, Color::Green),
    ("fox", 60, Color::Red),
    ("badger", 85, Color::Cyan),
    ("tortoise", 130, Color::Magenta),
];

struct Runner {
    per_metre: Duration,
    metres: u32,
    laps: u32,
}

struct Race;

impl Task for Race {
    type Flow = Runner;

    fn entry(&mut self, cx: &mut Cx<Runner>) -> Step<Self> {
        cx.flow.metres = 0;
        next(Self::running)
    }
}

impl Race {
    fn running(&mut self, cx: &mut Cx<Runner>) -> Step<Self> {
        cx.flow.metres = LAP.min(cx.elapsed().div_duration_f64(cx.flow.per_metre) as u32);
        stay().timeout(cx.flow.per_metre * LAP, Self::resting)
    }

    fn resting(&mut self, cx: &mut Cx<Runner>) -> Step<Self> {
        cx.flow.laps += 1;
        sleep(ms(800), Self::entry)
    }
}

fn obey(pump: &Control, command: &str) -> common::Result {
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["pause"] => pump.set_frozen(true),
        ["resume"] => pump.set_frozen(false),
        ["speed", scale] => pump.set_scale(scale.parse()?)?,
        ["quit"] => pump.handle().stop(),
        _ => return Err(format!("unknown command: {command}").into()),
    }
    Ok(())
}

#[derive(Default)]
struct Track {
    runners: Vec<Flow<Runner>>,
    frames: Signal<u64>,
    typed: String,
    complaint: String,
}

impl View for Track {
    fn draw(&mut self, pump: &Control, area: Rect, buffer: &mut Buffer) {
        self.frames.update(|frames| *frames += 1);
        let pace = if pump.is_frozen() {
            " paused ".black().on_yellow()
        } else {
            format!(" ×{} ", pump.scale()).bold()
        };
        let clock = format!(
            " {:.1} s · frame {} ",
            pump.now().as_secs_f64(),
            self.frames.get()
        );
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .padding(Padding::new(2, 2, 1, 0))
            .title(" simulator ".bold())
            .title(Line::from(vec![pace, clock.into()]).right_aligned())
            .title_bottom(" pause · resume · speed N · quit ".dim());
        let area = area.centered_vertically(Constraint::Max(15));
        let rows = Layout::vertical([Constraint::Length(2); 6]).split(block.inner(area));
        block.render(area, buffer);
        for ((flow, (name, _, colour)), row) in self.runners.iter().zip(RUNNERS).zip(&*rows) {
            let runner = flow.borrow();
            LineGauge::default()
                .label(format!("{name:<9} lap {:<4}", runner.laps + 1))
                .ratio(f64::from(runner.metres) / f64::from(LAP))
                .filled_symbol("━")
                .filled_style(colour)
                .unfilled_style(Color::DarkGray)
                .render(*row, buffer);
        }
        Text::from(vec![
            format!("> {}▏", self.typed).into(),
            self.complaint.as_str().red().into(),
        ])
        .render(rows[5], buffer);
    }

    fn key(&mut self, pump: &Control, key: KeyCode) {
        match key {
            KeyCode::Char(letter) => self.typed.push(letter),
            KeyCode::Backspace => drop(self.typed.pop()),
            KeyCode::Enter => {
                let result = obey(pump, &std::mem::take(&mut self.typed));
                self.complaint = result
                    .err()
                    .map_or(String::new(), |error| error.to_string());
            }
            _ => {}
        }
    }
}

fn main() -> common::Result {
    let mut pump = Pump::new();
    pump.observe(Silent);
    let runners = RUNNERS.map(|(name, pace, _)| {
        pump.add(
            name,
            Runner {
                per_metre: ms(pace),
                metres: 0,
                laps: 0,
            },
        )
    });
    for runner in &runners {
        pump.start(runner, Race)?;
    }
    let frames = Signal::new(0);
    common::show(
        &pump,
        Track {
            runners: runners.to_vec(),
            frames: frames.clone(),
            ..Track::default()
        },
    )?;
    if !common::headless() {
        pump.run();
        return Ok(());
    }

    let draw = |pump: &mut Pump, count: u64| {
        let last = frames.get() + count;
        pump.run_until(Duration::MAX, |_| frames.get() >= last);
        runners
            .each_ref()
            .map(|runner| (runner.borrow().laps, runner.borrow().metres))
    };
    obey(&pump, "speed 50")?;
    pump.run_until(Duration::MAX, |_| runners[4].borrow().laps > 0);
    obey(&pump, "pause")?;
    // Runners that were between two steps at the pause get a few rounds to reach the next.
    let at_pause = draw(&mut pump, 5);
    assert_eq!(draw(&mut pump, 10), at_pause, "nobody moves while paused");
    obey(&pump, "resume")?;
    assert_ne!(draw(&mut pump, 5), at_pause, "the race goes on");
    println!("nobody moved in 10 paused frames; laps and metres: {at_pause:?}");
    Ok(())
}
