//! The simulated GRBL's G-code interpreter and its queue of moves.
//!
//! Each move runs from rest to rest, and an arc runs as its chord.

use std::collections::VecDeque;

use super::super::gcode::{MM_PER_INCH, words};
use super::super::message::Point;
use crate::motion::Motion;

/// In mm/s².
pub(super) const ACCELERATION: f64 = 200.0;
const SLOTS: usize = 15;
/// The seconds from the first move being queued to its start, during which GRBL still reads Idle.
const START_DELAY: f64 = 0.02;

/// What a reset forgets.
#[derive(Clone, Copy, Default)]
struct Modes {
    inches: bool,
    relative: bool,
    feeding: bool,
    /// In mm/s.
    feed: f64,
    /// Of G92.
    shift: Point,
}

/// What a line leaves for the controller to do.
pub(super) enum Outcome {
    Done,
    /// It is answered when motion has ended, and this many seconds more.
    Dwell(f64),
}

#[derive(Default)]
pub(super) struct Planner {
    /// In the machine's frame.
    pub(super) position: Point,
    /// Of G54.
    pub(super) work_offset: Point,
    pub(super) top_speed: f64,
    modes: Modes,
    /// Each move's end and speed.
    queue: VecDeque<(Point, f64)>,
    /// Where the first move began, and the progress along it.
    from: Point,
    along: Motion,
    start_delay: f64,
    held: bool,
}

fn distance(from: Point, to: Point) -> f64 {
    let square = |axis: usize| (to[axis] - from[axis]).powi(2);
    (0..3).map(square).sum::<f64>().sqrt()
}

impl Planner {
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

    pub(super) fn offset(&self) -> Point {
        std::array::from_fn(|axis| self.work_offset[axis] + self.modes.shift[axis])
    }

    /// Stops dead and forgets the queue and the modes.
    pub(super) fn reset(&mut self) {
        self.queue.clear();
        (self.along, self.modes, self.held) = Default::default();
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
        self.queue.push_back((to, speed.min(self.top_speed)));
    }

    pub(super) fn advance(&mut self, mut seconds: f64) {
        let waited = self.start_delay.min(seconds);
        self.start_delay -= waited;
        seconds -= waited;
        if self.start_delay > 0.0 {
            return;
        }
        while let Some(&(to, speed)) = self.queue.front() {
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

    /// Runs a line of G-code. A line with an error, whose code is returned, changes nothing.
    pub(super) fn execute(&mut self, line: &str) -> Result<Outcome, u8> {
        let mut modes = self.modes;
        let (mut given, mut feed, mut pause) = ([None; 3], None, None);
        let (mut dwells, mut in_machine_frame, mut shifts) = (false, false, false);
        let mut outcome = Outcome::Done;
        for word in words(line) {
            let starts_well = |text: &str| text.starts_with(|c: char| c.is_ascii_uppercase());
            let (letter, number) = word.map_err(|text| if starts_well(text) { 2 } else { 1 })?;
            match (letter, (number * 10.0).round() as i32) {
                _ if number.abs() > 1e9 => return Err(2),
                ('X'..='Z', _) => given[letter as usize - 'X' as usize] = Some(number),
                ('F' | 'P' | 'S', _) if number < 0.0 => return Err(4),
                ('F', _) => feed = Some(number),
                ('P', _) => pause = Some(number),
                ('G', code @ (0 | 10 | 20 | 30)) => modes.feeding = code != 0,
                ('G', 40) => dwells = true,
                ('G', code @ (200 | 210)) => modes.inches = code == 200,
                ('G', code @ (900 | 910)) => modes.relative = code == 910,
                ('G', 530) => in_machine_frame = true,
                ('G', 920) => shifts = true,
                ('G', 921) => modes.shift = Point::default(),
                ('G', 170 | 180 | 190 | 400 | 490 | 540 | 800 | 940) => {}
                ('M', 20 | 30 | 40 | 50 | 80 | 90 | 300) => outcome = Outcome::Dwell(0.0),
                ('I' | 'J' | 'K' | 'N' | 'R' | 'S' | 'T', _) => {}
                _ => return Err(20),
            }
        }
        let unit = if modes.inches { MM_PER_INCH } else { 1.0 };
        modes.feed = feed.map_or(modes.feed, |feed| feed * unit / 60.0);
        if dwells {
            outcome = Outcome::Dwell(pause.ok_or(28)?);
        }
        let end = self.queue.back().map_or(self.position, |(to, _)| *to);
        let mut to = end;
        for (axis, given) in given.into_iter().enumerate() {
            match given.map(|given| given * unit) {
                Some(given) if shifts => {
                    modes.shift[axis] = end[axis] - self.work_offset[axis] - given;
                }
                Some(given) if in_machine_frame => to[axis] = given,
                Some(given) if modes.relative => to[axis] += given,
                Some(given) => to[axis] = given + self.offset()[axis],
                None => {}
            }
        }
        if to != end {
            match modes.feeding {
                true if modes.feed == 0.0 => return Err(22),
                true => self.push(to, modes.feed),
                false => self.push(to, self.top_speed),
            }
        }
        self.modes = modes;
        Ok(outcome)
    }
}
