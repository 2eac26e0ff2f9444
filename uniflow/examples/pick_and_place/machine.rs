//! The simulated hardware: axes, and stations that parts lie on.

use uniflow::prelude::*;

/// Positions along the rail, in millimetres.
pub const A: f64 = 60.0;
pub const B: f64 = 350.0;
pub const C: f64 = 640.0;
/// Zone B reaches this far to either side of station B.
pub const ZONE: f64 = 90.0;
/// Depths of a picker's head.
pub const UP: f64 = 0.0;
pub const DOWN: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    pub number: usize,
    pub machined: bool,
}

/// A place on the rail, with a pile of parts.
#[derive(Clone)]
pub struct Station {
    pub x: f64,
    pub parts: Signal<Vec<Part>>,
}

impl Station {
    pub fn top(&self) -> Option<Part> {
        self.parts.with(|parts| parts.last().copied())
    }
}

pub struct Axis {
    pub position: f64,
    /// Millimetres a second.
    pub speed: f64,
}

pub struct MoveTo(pub f64);

impl Task for MoveTo {
    type Flow = Axis;

    fn entry(&mut self, cx: &mut Cx<Axis>) -> Step<Self> {
        next_with(Self::moving, cx.flow.position)
    }
}

impl MoveTo {
    /// The step's own time stands still during a hold, and so does the axis.
    fn moving(&mut self, cx: &mut Cx<Axis>, from: f64) -> Step<Self> {
        let (travelled, way) = (cx.elapsed().as_secs_f64() * cx.flow.speed, self.0 - from);
        if travelled >= way.abs() {
            cx.flow.position = self.0;
            return done();
        }
        cx.flow.position = from + travelled.copysign(way);
        stay()
    }
}
