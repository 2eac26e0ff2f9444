//! What the keys do while the table is shown.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use uniflow_control::CellHandle;
use uniflow_value::printable;

use super::call::first_word;
use super::jog::Jog;
use crate::exit::error_line;
use crate::log::Tail;

/// How many typed lines the arrow keys bring back.
const HISTORY: usize = 100;

/// How many lines PgUp scrolls: no more than the log always shows.
const PAGE: usize = 4;

/// The line that is being typed.
#[derive(Default)]
pub(super) struct Prompt {
    line: String,
    /// Newest first.
    history: Vec<String>,
    /// How far back the arrow keys have gone.
    back: usize,
    /// How many lines the log has been scrolled up.
    pub(super) scrolled: usize,
    jog: Option<Jog>,
}

impl Prompt {
    pub(super) fn text(&self) -> String {
        match &self.jog {
            Some(jog) => printable(&jog.label),
            None => format!("> {}", self.line),
        }
    }

    /// Gives a line for the console when one is entered.
    pub(super) fn press(
        &mut self,
        key: KeyEvent,
        cell: &CellHandle,
        tail: &Tail,
    ) -> Option<String> {
        self.hear_jog(tail);
        if let (Some(jog), KeyCode::Left | KeyCode::Right) = (&mut self.jog, key.code) {
            jog.press(cell, key.code == KeyCode::Right);
            return None;
        }
        self.jog = None;
        let line = self.edit(key)?;
        tail.push(&format!("> {line}"));
        let (verb, rest) = first_word(&line);
        if !verb.eq_ignore_ascii_case("jog") {
            return Some(line);
        }
        self.jog = Jog::parse(cell.plan(), rest)
            .map_err(|refusal| tail.push(&error_line(refusal)))
            .ok();
        None
    }

    /// Ends a jog that the cell has refused.
    pub(super) fn hear_jog(&mut self, tail: &Tail) {
        if let Some(refusal) = self.jog.as_mut().and_then(Jog::refusal) {
            tail.push(&error_line(refusal));
            self.jog = None;
        }
    }

    fn edit(&mut self, key: KeyEvent) -> Option<String> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (key.code, control) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) if !self.line.is_empty() => {
                self.history.insert(0, self.line.clone());
                self.history.truncate(HISTORY);
                (self.back, self.scrolled) = (0, 0);
                return Some(std::mem::take(&mut self.line));
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(self.line.pop()),
            (KeyCode::Esc, _) | (KeyCode::Char('u'), true) => self.recall(0),
            (KeyCode::Up, _) => self.recall(self.history.len().min(self.back + 1)),
            (KeyCode::Down, _) => self.recall(self.back.saturating_sub(1)),
            (KeyCode::PageUp, _) => self.scrolled += PAGE,
            (KeyCode::PageDown, _) => self.scrolled = self.scrolled.saturating_sub(PAGE),
            (KeyCode::Char(c), false) if !c.is_control() => self.line.push(c),
            _ => {}
        }
        None
    }

    fn recall(&mut self, back: usize) {
        self.back = back;
        self.line = back
            .checked_sub(1)
            .map(|at| self.history[at].clone())
            .unwrap_or_default();
    }
}
