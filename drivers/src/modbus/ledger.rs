//! Keeps a late RTU reply from passing as the answer to another request.
//!
//! A reply carries no id, but a device answers in order. So the ledger lists the requests that a
//! unit has left unanswered, and credits each frame to the *first* that it fits. A request that
//! looks like one of those must wait until a read of another length has been answered.

use super::frame::Shape;
use super::{Function, Operation, Table};

/// The most unanswered checks that are remembered. Their values are never used.
const CHECK_LIMIT: usize = 32;

#[derive(Default)]
pub(super) struct Ledger {
    /// Oldest first, each with whether it was only a check.
    owed: Vec<(Shape, bool)>,
    turn: usize,
}

impl Ledger {
    pub(super) fn owes(&self, shape: Shape) -> bool {
        self.owed.iter().any(|(owed, _)| *owed == shape)
    }

    pub(super) fn sent(&mut self, shape: Shape, check: bool) {
        if check && self.owed.iter().filter(|(_, check)| *check).count() >= CHECK_LIMIT {
            let oldest = self.owed.iter().position(|(_, check)| *check);
            self.owed.remove(oldest.unwrap_or(0));
        }
        self.owed.push((shape, check));
    }

    /// If `bytes` begin with a reply that is owed, settles it and all before it. Gives its length.
    pub(super) fn credit(&mut self, unit: u8, bytes: &[u8]) -> Option<usize> {
        let mut owed = self.owed.iter().enumerate();
        let (place, length) =
            owed.find_map(|(place, (shape, _))| Some((place, shape.rtu_frame(unit, bytes)?)))?;
        self.owed.drain(..=place);
        Some(length)
    }

    /// Whether the latest request has been answered.
    pub(super) fn is_settled(&self) -> bool {
        self.owed.is_empty()
    }

    /// A read whose reply cannot be taken for `wanted`'s: one that the unit is known to answer,
    /// or else `base` made shorter or longer, or else asked of another table.
    pub(super) fn check(
        &mut self,
        wanted: Shape,
        known: &[Operation],
        base: Operation,
    ) -> Operation {
        let table = base.function.table();
        let step = if table.has_bits() { 8 } else { 1 };
        let resized = |count| Operation { count, ..base };
        let other = Function::Read(match table {
            Table::HoldingRegister => Table::InputRegister,
            _ => Table::HoldingRegister,
        });
        let variants = [
            base,
            resized(base.count.saturating_sub(step)),
            resized(base.count + step),
            Operation::new(other, base.address, 1),
        ];
        let shape = |read: &Operation| Shape::of(*read, &[]);
        let reads = known.iter().copied().chain(variants);
        let reads: Vec<_> = reads
            .filter(|r| r.check().is_ok() && shape(r) != wanted)
            .collect();
        // If all have gone unanswered they take turns, since the unit may ignore some for good.
        self.turn += 1;
        let fresh = reads.iter().find(|read| !self.owes(shape(read)));
        *fresh.unwrap_or(&reads[self.turn % reads.len()])
    }
}
