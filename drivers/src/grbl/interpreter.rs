//! What GRBL 1.1 makes of a line of G-code: where it goes, or with which error it is refused.
//!
//! The check of a file, the check before a run and the simulator all use this one reader. They
//! differ in what they know of the machine. A coordinate that is not known is NaN, and so is all
//! that is worked out from it.

use std::f64::consts::{FRAC_PI_2, TAU};

use super::gcode::{MM_PER_INCH, Word, words};
use super::message::Point;

pub(super) const UNKNOWN: Point = [f64::NAN; 3];

// GRBL's errors.
const NO_LETTER: u8 = 1;
const BAD_NUMBER: u8 = 2;
const NEGATIVE: u8 = 4;
pub(super) const UNSUPPORTED: u8 = 20;
const GROUP_CLASH: u8 = 21;
const NO_FEED: u8 = 22;
const AXIS_CLASH: u8 = 24;
const REPEATED: u8 = 25;
const NO_AXES: u8 = 26;
const MISSING: u8 = 28;
const BAD_SYSTEM: u8 = 29;
const G53_NOT_STRAIGHT: u8 = 30;
const UNUSED_AXES: u8 = 31;
const BAD_ARC: u8 = 33;
const UNUSED_WORD: u8 = 36;

/// The commands of which a line may have one each.
#[derive(Clone, Copy)]
enum Group {
    Once,
    Motion,
    Plane,
    Distance,
    ArcDistance,
    FeedMode,
    Units,
    Cutter,
    Tool,
    System,
    Path,
    Flow,
    Spindle,
    Coolant,
}

/// The group of a G or M command, whose number is given in tenths.
fn group(letter: char, tenths: i32) -> Option<Group> {
    Some(match (letter, tenths) {
        ('G', 40 | 100 | 280 | 281 | 300 | 301 | 530 | 920 | 921) => Group::Once,
        ('G', 0 | 10 | 20 | 30 | 382..=385 | 800) => Group::Motion,
        ('G', 170 | 180 | 190) => Group::Plane,
        ('G', 900 | 910) => Group::Distance,
        ('G', 911) => Group::ArcDistance,
        ('G', 930 | 940) => Group::FeedMode,
        ('G', 200 | 210) => Group::Units,
        ('G', 400) => Group::Cutter,
        ('G', 431 | 490) => Group::Tool,
        ('G', 540 | 550 | 560 | 570 | 580 | 590) => Group::System,
        ('G', 610) => Group::Path,
        ('M', 0 | 10 | 20 | 300) => Group::Flow,
        ('M', 30 | 40 | 50) => Group::Spindle,
        ('M', 80 | 90) => Group::Coolant,
        _ => return None,
    })
}

fn tenths(number: f64) -> i32 {
    (number * 10.0).round() as i32
}

/// Whether GRBL 1.1 has this word.
pub(super) fn is_supported((letter, number): Word) -> bool {
    "FIJKLNPRSTXYZ".contains(letter) || group(letter, tenths(number)).is_some()
}

/// The words of one line.
#[derive(Default)]
struct Block {
    commands: [Option<i32>; 14],
    /// By letter.
    values: [Option<f64>; 26],
    /// The letter of a word that only other firmware has, if it may change where things go.
    foreign: Option<char>,
}

impl Block {
    fn read(line: &str, more: &[Word]) -> Result<Block, u8> {
        let mut block = Block::default();
        for word in words(line) {
            let has_letter = |text: &str| text.starts_with(|c: char| c.is_ascii_uppercase());
            let (letter, number) = word.map_err(|text| {
                if has_letter(text) {
                    BAD_NUMBER
                } else {
                    NO_LETTER
                }
            })?;
            let is_listed =
                |&(own, code): &Word| own == letter && (code.is_nan() || code == number);
            if number.abs() > 1e9 {
                return Err(BAD_NUMBER);
            } else if !is_supported((letter, number)) {
                if !more.iter().any(is_listed) {
                    return Err(UNSUPPORTED);
                }
                // Of the M commands only a tool change moves.
                block.foreign = block
                    .foreign
                    .or(Some(letter).filter(|_| letter != 'M' || number == 6.0));
            } else if let Some(group) = group(letter, tenths(number)) {
                if block.commands[group as usize]
                    .replace(tenths(number))
                    .is_some()
                {
                    return Err(GROUP_CLASH);
                }
            } else if number < 0.0 && "FNPST".contains(letter) {
                return Err(NEGATIVE);
            } else if block.values[letter as usize - 'A' as usize]
                .replace(number)
                .is_some()
            {
                return Err(REPEATED);
            }
        }
        Ok(block)
    }

    fn command(&self, group: Group) -> Option<i32> {
        self.commands[group as usize]
    }

    /// Takes a word, which is then used.
    fn take(&mut self, letter: char) -> Option<f64> {
        self.values[letter as usize - 'A' as usize].take()
    }
}

/// What a line does.
#[derive(Default)]
pub(super) struct Action {
    /// The points that it goes through, in the machine's frame. Of an arc, those are its end and
    /// where it reaches furthest along an axis.
    pub(super) path: Vec<Point>,
    /// In mm/s. `None` is as fast as the machine goes.
    pub(super) speed: Option<f64>,
    /// It goes only until its probe touches.
    pub(super) probes: bool,
    /// It is answered when motion has ended, and this many seconds more.
    pub(super) dwell: Option<f64>,
}

/// What is switched on, as by `M3` and `M8`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Accessories {
    pub(super) spindle: bool,
    pub(super) coolant: bool,
}

impl Accessories {
    pub(super) const OFF: Accessories = Accessories {
        spindle: false,
        coolant: false,
    };
}

/// What a reset forgets. Commands are in tenths.
#[derive(Clone, Copy)]
struct Modes {
    /// `None` after a command that only other firmware has.
    motion: Option<i32>,
    plane: i32,
    relative: bool,
    inverse_time: bool,
    unit: f64,
    system: usize,
    /// In mm/min, or strokes a minute.
    feed: f64,
    /// Of G92, and of G43.1.
    shift: Point,
    tool: f64,
    accessories: Accessories,
}

const USUAL: Modes = Modes {
    motion: Some(0),
    plane: 170,
    relative: false,
    inverse_time: false,
    unit: 1.0,
    system: 0,
    feed: 0.0,
    shift: [0.0; 3],
    tool: 0.0,
    accessories: Accessories::OFF,
};

/// GRBL's state between two lines. Lengths are millimetres in the machine's frame.
#[derive(Clone, Copy)]
pub(super) struct Interpreter {
    /// Where the last line ends.
    pub(super) at: Point,
    /// The offsets of G54 to G59.
    pub(super) systems: [Point; 6],
    /// The positions of G28 and G30.
    stored: [Point; 2],
    modes: Modes,
}

impl Interpreter {
    /// A machine whose position, offsets and stored positions are all `everywhere`.
    pub(super) fn new(everywhere: Point) -> Self {
        Interpreter {
            at: everywhere,
            systems: [everywhere; 6],
            stored: [everywhere; 2],
            modes: USUAL,
        }
    }

    pub(super) fn reset(&mut self) {
        self.modes = USUAL;
    }

    pub(super) fn accessories(&self) -> Accessories {
        self.modes.accessories
    }

    /// From the machine's frame to the work's.
    pub(super) fn offset(&self) -> Point {
        let Modes { system, shift, .. } = self.modes;
        std::array::from_fn(|axis| self.systems[system][axis] + shift[axis] + self.tool(axis))
    }

    fn tool(&self, axis: usize) -> f64 {
        if axis == 2 { self.modes.tool } else { 0.0 }
    }

    /// Runs a line. One that is refused changes nothing. `more` are the words that the board has
    /// beyond GRBL 1.1's, with NaN for a letter that may have any number. What a line with one of
    /// those does is not known, and it gives `None`.
    pub(super) fn execute(&mut self, line: &str, more: &[Word]) -> Result<Option<Action>, u8> {
        let (mut block, mut next) = (Block::read(line, more)?, *self);
        next.set_modes(&mut block);
        let given = ['X', 'Y', 'Z'].map(|letter| Some(block.take(letter)? * next.modes.unit));
        let has_axes = given != [None; 3];
        if block.foreign == Some('G') && has_axes && block.command(Group::Motion).is_none() {
            next.modes.motion = None;
        }
        let is_known = block.foreign.is_none() && (next.modes.motion.is_some() || !has_axes);
        let action = is_known.then(|| next.act(&mut block, given)).transpose()?;
        *self = next;
        Ok(action)
    }

    /// For after a line of which it is not known what it does.
    pub(super) fn forget_position(&mut self) {
        (self.at, self.modes.tool) = (UNKNOWN, f64::NAN);
    }

    fn set_modes(&mut self, block: &mut Block) {
        let modes = &mut self.modes;
        modes.motion = block.command(Group::Motion).or(modes.motion);
        modes.plane = block.command(Group::Plane).unwrap_or(modes.plane);
        modes.relative = block
            .command(Group::Distance)
            .map_or(modes.relative, |code| code == 910);
        modes.system = block
            .command(Group::System)
            .map_or(modes.system, |code| (code as usize - 540) / 10);
        if let Some(code) = block.command(Group::Units) {
            modes.unit = if code == 200 { MM_PER_INCH } else { 1.0 };
        }
        if let Some(code) = block.command(Group::Spindle) {
            modes.accessories.spindle = code != 50;
        }
        if let Some(code) = block.command(Group::Coolant) {
            modes.accessories.coolant = code != 90;
        }
        // A feed that is a time lasts for one line.
        if modes.inverse_time || block.command(Group::FeedMode) == Some(930) {
            modes.feed = 0.0;
        }
        modes.inverse_time = block
            .command(Group::FeedMode)
            .map_or(modes.inverse_time, |code| code == 930);
        let unit = if modes.inverse_time { 1.0 } else { modes.unit };
        modes.feed = block.take('F').map_or(modes.feed, |feed| feed * unit);
    }

    fn act(&mut self, block: &mut Block, given: [Option<f64>; 3]) -> Result<Action, u8> {
        let (once, tool) = (block.command(Group::Once), block.command(Group::Tool));
        let has_axes = given != [None; 3];
        let takes_axes = matches!(once, Some(100 | 280 | 300 | 920)) || tool == Some(431);
        let names_motion = block.command(Group::Motion).is_some_and(|code| code != 800);
        if takes_axes && names_motion {
            return Err(AXIS_CLASH);
        } else if !has_axes && matches!(once, Some(100 | 920)) {
            return Err(NO_AXES);
        }
        match tool {
            Some(431) => self.modes.tool = given[2].ok_or(NO_AXES)?,
            Some(_) => self.modes.tool = 0.0,
            None => {}
        }
        let mut action = Action::default();
        let target = self.target(given, once == Some(530));
        let named = || (0..3).filter_map(|axis| Some((axis, given[axis]?)));
        match once {
            Some(40) => action.dwell = Some(block.take('P').ok_or(MISSING)?),
            Some(100) => self.set_system(block, given)?,
            Some(code @ (280 | 300)) => {
                let stored = self.stored[usize::from(code == 300)];
                let goes = |axis: usize| !has_axes || given[axis].is_some();
                action.path = vec![
                    target,
                    std::array::from_fn(|axis| {
                        if goes(axis) {
                            stored[axis]
                        } else {
                            target[axis]
                        }
                    }),
                ];
            }
            Some(code @ (281 | 301)) => self.stored[usize::from(code == 301)] = self.at,
            Some(530) if !matches!(self.modes.motion, Some(0 | 10)) => {
                return Err(G53_NOT_STRAIGHT);
            }
            Some(920) => {
                for (axis, value) in named() {
                    self.modes.shift[axis] = self.at[axis]
                        - self.systems[self.modes.system][axis]
                        - self.tool(axis)
                        - value;
                }
            }
            Some(921) => self.modes.shift = [0.0; 3],
            _ => {}
        }
        if !takes_axes && (has_axes || names_motion) {
            self.travel(block, target, has_axes, &mut action)?;
        }
        for letter in ['N', 'S', 'T'] {
            block.take(letter);
        }
        if block.values.iter().any(Option::is_some) {
            return Err(UNUSED_WORD);
        }
        self.at = action.path.last().copied().unwrap_or(self.at);
        let waits = [Group::Flow, Group::Spindle, Group::Coolant].map(|group| block.command(group));
        action.dwell = action
            .dwell
            .or((waits != [None; 3] || action.probes).then_some(0.0));
        if let Some(20 | 300) = block.command(Group::Flow) {
            let Modes {
                unit,
                shift,
                tool,
                feed,
                ..
            } = self.modes;
            self.modes = Modes {
                motion: Some(10),
                unit,
                shift,
                tool,
                feed,
                ..USUAL
            };
        }
        Ok(action)
    }

    fn target(&self, given: [Option<f64>; 3], in_machine_frame: bool) -> Point {
        let offset = self.offset();
        std::array::from_fn(|axis| match given[axis] {
            None => self.at[axis],
            Some(value) if in_machine_frame => value,
            Some(value) if self.modes.relative => self.at[axis] + value,
            Some(value) => offset[axis] + value,
        })
    }

    /// G10.
    fn set_system(&mut self, block: &mut Block, given: [Option<f64>; 3]) -> Result<(), u8> {
        let (kind, number) = block.take('L').zip(block.take('P')).ok_or(MISSING)?;
        let system = (number as usize)
            .checked_sub(1)
            .unwrap_or(self.modes.system);
        if system >= self.systems.len() {
            return Err(BAD_SYSTEM);
        }
        for (axis, value) in (0..3).filter_map(|axis| Some((axis, given[axis]?))) {
            self.systems[system][axis] = match tenths(kind) {
                20 => value,
                200 => self.at[axis] - self.modes.shift[axis] - self.tool(axis) - value,
                _ => return Err(UNSUPPORTED),
            };
        }
        Ok(())
    }

    fn travel(
        &self,
        block: &mut Block,
        target: Point,
        has_axes: bool,
        action: &mut Action,
    ) -> Result<(), u8> {
        let Modes { motion, feed, .. } = self.modes;
        match motion {
            Some(800) => return Err(UNUSED_AXES),
            Some(0) => {}
            _ if feed == 0.0 => return Err(NO_FEED),
            Some(10) => {}
            _ if !has_axes => return Err(NO_AXES),
            Some(code @ (20 | 30)) => action.path = self.arc(block, target, code == 20)?,
            _ => action.probes = true,
        }
        action.path.extend(has_axes.then_some(target));
        let stroke = if self.modes.inverse_time {
            distance(self.at, target)
        } else {
            1.0
        };
        action.speed = (motion != Some(0)).then_some(feed * stroke / 60.0);
        Ok(())
    }

    /// The points at which an arc to `target` reaches furthest along an axis.
    fn arc(&self, block: &mut Block, target: Point, clockwise: bool) -> Result<Vec<Point>, u8> {
        let (a, b, along) = match self.modes.plane {
            170 => (0, 1, 2),
            180 => (2, 0, 1),
            _ => (1, 2, 0),
        };
        let (at, unit) = (self.at, self.modes.unit);
        let (x, y) = (target[a] - at[a], target[b] - at[b]);
        // From the start to the centre.
        let (i, j) = if let Some(radius) = block.take('R').map(|radius| radius * unit) {
            let square = 4.0 * radius * radius - x * x - y * y;
            if square < -1e-6 * radius * radius || (x, y) == (0.0, 0.0) {
                return Err(BAD_ARC);
            }
            let side = if clockwise {
                -radius.signum()
            } else {
                radius.signum()
            };
            let height = side * square.abs().sqrt() / x.hypot(y);
            ((x - y * height) / 2.0, (y + x * height) / 2.0)
        } else {
            let centre = ['I', 'J', 'K'].map(|letter| block.take(letter));
            centre[a].or(centre[b]).ok_or(MISSING)?;
            (
                centre[a].unwrap_or(0.0) * unit,
                centre[b].unwrap_or(0.0) * unit,
            )
        };
        let radius = i.hypot(j);
        // These are GRBL's own tolerances.
        let misfit = ((x - i).hypot(y - j) - radius).abs();
        if misfit > 0.005 && (misfit > 0.5 || misfit > 0.001 * radius) {
            return Err(BAD_ARC);
        }
        let start = (-j).atan2(-i);
        let turn_to = |angle: f64| {
            (if clockwise {
                start - angle
            } else {
                angle - start
            })
            .rem_euclid(TAU)
        };
        // An arc that ends where it starts is a whole circle.
        let sweep = Some(turn_to((y - j).atan2(x - i)))
            .filter(|sweep| *sweep > 1e-6 || sweep.is_nan())
            .unwrap_or(TAU);
        let mut quarters = [0.0, 1.0, 2.0, 3.0].map(|n| (turn_to(n * FRAC_PI_2), n * FRAC_PI_2));
        quarters.sort_by(|one, other| one.0.total_cmp(&other.0));
        let point = |(turn, angle): (f64, f64)| {
            let mut point = at;
            point[a] += i + radius * angle.cos();
            point[b] += j + radius * angle.sin();
            point[along] += (target[along] - at[along]) * turn / sweep;
            point
        };
        Ok(quarters
            .into_iter()
            .filter(|(turn, _)| *turn < sweep)
            .map(point)
            .collect())
    }
}

pub(super) fn distance(from: Point, to: Point) -> f64 {
    let square = |axis: usize| (to[axis] - from[axis]).powi(2);
    (0..3).map(square).sum::<f64>().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The X of every point that these lines go through, from X = 0 with an offset of 10.
    fn path(lines: &str) -> Result<Vec<Option<f64>>, u8> {
        let mut machine = Interpreter::new(UNKNOWN);
        (machine.at, machine.systems[0]) = ([0.0; 3], [10.0, 0.0, 0.0]);
        let mut points = Vec::new();
        for line in lines.split(' ') {
            points.extend(machine.execute(line, &[])?.unwrap().path);
        }
        Ok(points
            .iter()
            .map(|at| Some((at[0] * 1e3).round() / 1e3).filter(|x| !x.is_nan()))
            .collect())
    }

    #[test]
    fn a_path_follows_units_frames_and_what_cannot_be_known() {
        let known = [11.0, 13.0, 38.4, 7.0, 12.0, 2.0].map(Some);
        let lines = "G0X1 G91X2 G20X1 G21G53X7 G90G92X0 X5 G92.1 G10L20P1X100 X90";
        assert_eq!(path(lines).unwrap(), known);
        assert_eq!(
            path("G55X1 G53X4 G28").unwrap(),
            [None, Some(4.0), Some(4.0), None]
        );
    }

    #[test]
    fn an_arc_goes_through_its_furthest_points() {
        for (arc, furthest) in [
            ("G2Y10J5", -5.0),
            ("G3Y10J5", 5.0),
            ("G2Y6R5", -1.0),
            ("G2Y6R-5", -9.0),
            ("G3X0I-4", -8.0),
        ] {
            let xs = path(&format!("G91F100 {arc}"))
                .unwrap()
                .into_iter()
                .flatten();
            assert_eq!(
                xs.max_by(|a, b| a.abs().total_cmp(&b.abs())),
                Some(furthest),
                "{arc}"
            );
        }
    }

    #[test]
    fn what_grbl_refuses_is_refused_with_its_error() {
        for (line, error) in [
            ("T2M6", UNSUPPORTED),
            ("G43H2Z5", UNSUPPORTED),
            ("G64P0.01", UNSUPPORTED),
            ("G0G1X1", GROUP_CLASH),
            ("G1X1", NO_FEED),
            ("G93G1X1F1 X2", NO_FEED),
            ("G0G92X1", AXIS_CLASH),
            ("X1X2", REPEATED),
            ("G4", MISSING),
            ("G80 X1", UNUSED_AXES),
            ("G2X30R1F9", BAD_ARC),
            ("G2X30I1F9", BAD_ARC),
            ("G0X1P2", UNUSED_WORD),
        ] {
            assert_eq!(path(line), Err(error), "{line}");
        }
    }
}
