//! The simulated GRBL's queue of moves.
//!
//! Each move runs from rest to rest, and an arc runs as the chords between its furthest points.

use std::collections::VecDeque;

use super::super::gcode::Word;
use super::super::interpreter::{Accessories, Interpreter, distance};
use super::super::message::Point;
use crate::motion::Motion;

/// In mm/s².
pub(super) const ACCELERATION: f64 = 200.0;
const SLOTS: usize = 15;
/// The seconds from the first move being queued to its start, during which GRBL still reads Idle.
const START_DELAY: f64 = 0.02;

pub(super) struct Planner {
    /// In the machine's frame.
    pub(super) position: Point,
    pub(super) gcode: Interpreter,
    pub(super) top_speed: f64,
    /// Each move's end and speed, and what is on during it.
    queue: VecDeque<(Point, f64, Accessories)>,
    /// Where the first move began, and the progress along it.
    from: Point,
    along: Motion,
    start_delay: f64,
    held: bool,
}

impl Planner {
    pub(super) fn new(top_speed: f64) -> Self {
        Planner {
            position: [0.0; 3],
            gcode: Interpreter::new([0.0; 3]),
            top_speed,
            queue: VecDeque::new(),
            from: [0.0; 3],
            along: Motion::default(),
            start_delay: 0.0,
            held: false,
        }
    }

    pub(super) fn has_moves(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn full(&self) -> bool {
        self.queue.len() >= SLOTS
    }

    pub(super) fn moving(&self) -> bool {
        self.along.busy()
    }

    pub(super) fn speed(&self) -> f64 {
        self.along.velocity()
    }

    /// What the program has on by now. A change takes effect when the moves before it have ended.
    pub(super) fn accessories(&self) -> Accessories {
        self.queue
            .front()
            .map_or(self.gcode.accessories(), |(.., on)| *on)
    }

    /// Stops dead and forgets the queue and the modes.
    pub(super) fn reset(&mut self) {
        self.queue.clear();
        self.gcode.reset();
        (self.along, self.held) = Default::default();
    }

    pub(super) fn hold(&mut self, held: bool) {
        self.held = held;
        if held {
            self.along.brake(1.0);
        }
    }

    pub(super) fn push(&mut self, to: Point, speed: f64) {
        if self.queue.is_empty() {
            (self.from, self.start_delay) = (self.position, START_DELAY);
        }
        self.queue
            .push_back((to, speed.min(self.top_speed), self.gcode.accessories()));
    }

    pub(super) fn advance(&mut self, mut seconds: f64) {
        let waited = self.start_delay.min(seconds);
        self.start_delay -= waited;
        seconds -= waited;
        if self.start_delay > 0.0 {
            return;
        }
        while let Some(&(to, speed, _)) = self.queue.front() {
            let length = distance(self.from, to);
            if !self.held && !self.along.busy() {
                self.along.go(length, speed, ACCELERATION);
            }
            seconds = self.along.advance(seconds);
            if self.along.busy() || self.along.position < length {
                let share = self.along.position / length.max(f64::MIN_POSITIVE);
                let from = self.from;
                self.position = std::array::from_fn(|i| from[i] + (to[i] - from[i]) * share);
                return;
            }
            self.queue.pop_front();
            (self.from, self.position, self.along) = (to, to, Motion::default());
        }
    }

    /// Runs a line of G-code. Gives GRBL's error, or how long after the end of all motion the line is
    /// answered, if not at once. A line with one of `more` does nothing here.
    pub(super) fn execute(&mut self, line: &str, more: &[Word]) -> Result<Option<f64>, u8> {
        let mut end = self.queue.back().map_or(self.position, |(to, ..)| *to);
        self.gcode.at = end;
        let action = self.gcode.execute(line, more)?.unwrap_or_default();
        for to in action.path {
            if distance(std::mem::replace(&mut end, to), to) > 1e-9 {
                self.push(to, action.speed.unwrap_or(self.top_speed));
            }
        }
        Ok(action.dwell)
    }
}
