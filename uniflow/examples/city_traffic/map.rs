//! The streets: two-lane roads on a grid of cells, whose edges wrap around.

pub const WIDTH: i32 = 39;
pub const HEIGHT: i32 = 20;
pub const CROSSINGS: usize = 6;
const BLOCK: (i32, i32) = (13, 10);
/// Where, within a block, the southbound and the westbound lanes lie. The opposite lanes follow.
const ROAD: (i32, i32) = (6, 4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot(pub i32, pub i32);

/// A step of one cell, with y pointing down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heading(pub i32, pub i32);

impl Heading {
    pub fn right(self) -> Self {
        Self(-self.1, self.0)
    }

    pub fn left(self) -> Self {
        Self(self.1, -self.0)
    }

    pub fn is_east_west(self) -> bool {
        self.1 == 0
    }
}

impl Spot {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| Self(x, y)))
    }

    pub fn index(self) -> usize {
        (self.1 * WIDTH + self.0) as usize
    }

    pub fn ahead(self, heading: Heading) -> Self {
        Self(
            (self.0 + heading.0).rem_euclid(WIDTH),
            (self.1 + heading.1).rem_euclid(HEIGHT),
        )
    }

    /// The way that traffic goes here: on the right. `None` off the road and inside a crossing.
    pub fn lane(self) -> Option<Heading> {
        match self.offset() {
            (0 | 1, 0 | 1) => None,
            (x @ (0 | 1), _) => Some(Heading(0, 1 - 2 * x)),
            (_, y @ (0 | 1)) => Some(Heading(2 * y - 1, 0)),
            _ => None,
        }
    }

    /// The number of the crossing that this cell is part of.
    pub fn crossing(self) -> Option<usize> {
        let number = self.1 / BLOCK.1 * (WIDTH / BLOCK.0) + self.0 / BLOCK.0;
        matches!(self.offset(), (0 | 1, 0 | 1)).then_some(number as usize)
    }

    fn offset(self) -> (i32, i32) {
        (self.0 % BLOCK.0 - ROAD.0, self.1 % BLOCK.1 - ROAD.1)
    }
}
