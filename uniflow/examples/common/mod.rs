//! What the examples share: the `--headless` switch, and a flow that draws.
#![allow(dead_code, reason = "each example uses a part of this")]

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};
use ratatui::prelude::*;
use std::io::{self, IsTerminal};
use uniflow::prelude::*;
use uniflow::{Control, Silent};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Whether nobody is watching: asked for, or the output is not a terminal.
pub fn headless() -> bool {
    std::env::args().any(|arg| arg == "--headless") || !io::stdout().is_terminal()
}

/// A quiet pump. With nobody watching it runs in virtual time.
pub fn pump() -> Pump {
    let mut pump = if headless() {
        Pump::manual()
    } else {
        Pump::new()
    };
    pump.observe(Silent);
    pump
}

/// A picture of an example, which fits in 80 by 24 characters.
pub trait View: 'static {
    fn draw(&mut self, pump: &Control, area: Rect, buffer: &mut Buffer);

    fn key(&mut self, _pump: &Control, _key: KeyCode) {}
}

/// Draws a view off the screen, and returns it as text.
pub fn picture(view: &mut dyn View, pump: &Control) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, 80, 24));
    view.draw(pump, buffer.area, &mut buffer);
    let rows = buffer
        .content
        .chunks(80)
        .map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
    rows.map(|row| row.trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
        .trim_end()
        .to_owned()
}

/// Adds a flow that draws `view` 30 times a second of real time, and hands it the keys pressed.
/// Esc or Ctrl-C stops the pump, and the flow's cleanup restores the terminal.
pub fn show(pump: &Pump, view: impl View) -> Result<Run> {
    let terminal = if headless() {
        None
    } else {
        Some(ratatui::try_init()?)
    };
    let screen = pump.add(
        "screen",
        Screen {
            terminal,
            view: Box::new(view),
        },
    );
    pump.set_exempt(screen.id(), true);
    Ok(pump.start(&screen, Draw(Timer::real()))?)
}

struct Screen {
    terminal: Option<DefaultTerminal>,
    view: Box<dyn View>,
}

impl Screen {
    fn refresh(&mut self, pump: &Control) -> io::Result<()> {
        let Some(terminal) = &mut self.terminal else {
            picture(&mut *self.view, pump);
            return Ok(());
        };
        while event::poll(Duration::ZERO)? {
            let Some(key) = event::read()?.as_key_press_event() else {
                continue;
            };
            match (key.code, key.modifiers) {
                (KeyCode::Esc, _) | (KeyCode::Char('c'), KeyModifiers::CONTROL) => {
                    pump.handle().stop()
                }
                (code, _) => self.view.key(pump, code),
            }
        }
        terminal.draw(|frame| {
            let area = frame
                .area()
                .centered(Constraint::Max(80), Constraint::Max(24));
            self.view.draw(pump, area, frame.buffer_mut());
        })?;
        Ok(())
    }
}

struct Draw(Timer);

impl Task for Draw {
    type Flow = Screen;

    fn entry(&mut self, cx: &mut Cx<Screen>) -> Step<Self> {
        self.0.restart(cx);
        let pump = cx.control();
        match cx.flow.refresh(pump) {
            Ok(()) => wait_until(|draw: &mut Self, cx| draw.0.passed(cx, ms(33)), Self::entry),
            Err(error) => fail("terminal", error.to_string()),
        }
    }

    fn cleanup(&mut self, cx: &mut Cx<Screen>, outcome: &Outcome) -> Step<Self> {
        if cx.flow.terminal.take().is_some() {
            ratatui::restore();
        }
        outcome.failure().inspect(|failure| eprintln!("{failure}"));
        cx.handle().stop();
        done()
    }
}
