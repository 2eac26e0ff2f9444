//! The terminal while the table is shown: taking it, reading keys, and giving it back.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use uniflow_app::App;
use uniflow_control::CellHandle;

use super::console::Console;
use super::prompt::Prompt;
use super::table::Table;
use super::{Ending, Endings, spawn};
use crate::exit::print;
use crate::log::{Log, Tail};

const FRAME: Duration = Duration::from_millis(100);

/// How many lines of the log stay on the terminal when the table has gone.
const LEFT_BEHIND: usize = 20;

/// Whether a person is at a terminal that can show the table.
pub(crate) fn has_terminal() -> bool {
    let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
    let is_foreground = tcgetpgrp(io::stdin()) == Ok(getpgrp());
    io::stdout().is_terminal() && is_foreground && !is_dumb
}

/// The table's thread. Dropping this ends it, and waits until the terminal is as it was.
pub(super) struct Screen {
    wanted: Option<Arc<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.wanted.take();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub(super) fn show(console: Console, app: &App, log: &Log, end: Endings) -> io::Result<Screen> {
    let (cell, log, wanted) = (app.handle().clone(), log.clone(), Arc::new(()));
    let table = Table::new(app);
    let still_wanted = Arc::downgrade(&wanted);
    let typed = console.beside()?;
    let taken = Taken::new(log.tail().clone(), end.clone())?;
    let thread = spawn("table", move || {
        let is_wanted = || still_wanted.strong_count() > 0;
        if let Err(error) = serve(table, &cell, log.tail(), &typed, is_wanted) {
            let _ = end.try_send(Ending::Failed(format!("the terminal has gone: {error}")));
        }
        log.drain();
        drop(taken);
    })?;
    Ok(Screen {
        wanted: Some(wanted),
        thread: Some(thread),
    })
}

/// The terminal, in raw mode and on its other screen until this is dropped.
struct Taken {
    tail: Tail,
    end: Endings,
}

impl Taken {
    fn new(tail: Tail, end: Endings) -> io::Result<Taken> {
        tail.open();
        let taken = Taken { tail, end };
        terminal::enable_raw_mode()?;
        // Ctrl-C stays a signal, so that it stops the machine even if the table is stuck.
        let mut modes = tcgetattr(io::stdin())?;
        modes.local_flags |= LocalFlags::ISIG | LocalFlags::NOFLSH;
        tcsetattr(io::stdin(), SetArg::TCSANOW, &modes)?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        // The pump survives a step's panic, whose message would be drawn over and lost.
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(taken)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let _ = self
            .end
            .try_send(Ending::Failed("the table has closed".into()));
        let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
        let lines = self.tail.close();
        for line in lines.iter().skip(lines.len().saturating_sub(LEFT_BEHIND)) {
            let _ = print(line);
        }
    }
}

fn serve(
    mut table: Table,
    cell: &CellHandle,
    tail: &Tail,
    typed: &impl Fn(String),
    is_wanted: impl Fn() -> bool,
) -> io::Result<()> {
    // It is never dropped, because it would panic on reporting that a hung-up terminal has no cursor.
    let mut terminal =
        std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?);
    let mut prompt = Prompt::default();
    while is_wanted() {
        let next_frame = Instant::now() + FRAME;
        prompt.hear_jog(tail);
        table.update(cell.snapshot().wait_timeout(FRAME * 5));
        terminal.draw(|frame| table.draw(frame, tail, &mut prompt))?;
        let mut patience = next_frame.saturating_duration_since(Instant::now());
        while event::poll(std::mem::take(&mut patience))? {
            if let Event::Key(key) = event::read()?
                && let Some(line) = prompt.press(key, cell, tail)
            {
                typed(line);
            }
        }
    }
    Ok(())
}
