//! Which reads a scan is made of.

use std::ops::Range;
use std::time::Duration;

use super::point::Point;
use crate::{Function, Table};

/// How long a read may be, and how many unused addresses it may span. In registers, each of which
/// stands for 16 bits.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) gap: usize,
    pub(super) length: usize,
}

/// One read, and the signals that it covers.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) table: Table,
    pub(super) span: Range<usize>,
    /// Indices of points, by address.
    pub(super) points: Vec<usize>,
    /// It spans addresses that no signal uses.
    pub(super) has_gaps: bool,
    /// The last reply. Empty until there is one, and after a refusal.
    pub(super) words: Vec<u16>,
    /// The device leaves it unanswered, and it is not tried again before this time.
    pub(super) silent_until: Option<Duration>,
}

/// Merges neighbours into as few reads as the protocol allows. No value is cut in two.
pub(super) fn plan(
    points: &[Point],
    chosen: impl IntoIterator<Item = usize>,
    limits: Limits,
) -> Vec<Block> {
    let mut chosen: Vec<usize> = chosen.into_iter().collect();
    chosen.sort_by_key(|index| (points[*index].table, points[*index].span.start));
    let mut blocks: Vec<Block> = Vec::new();
    for index in chosen {
        let Point { table, span, .. } = &points[index];
        let per_register = if table.has_bits() { 16 } else { 1 };
        let reach = per_register * limits.gap;
        let longest = Function::Read(*table)
            .limit()
            .min(per_register * limits.length);
        match blocks.last_mut() {
            Some(block)
                if block.table == *table
                    && span.start <= block.span.end + reach
                    && span.end - block.span.start <= longest =>
            {
                block.has_gaps |= span.start > block.span.end;
                block.span.end = block.span.end.max(span.end);
                block.points.push(index);
            }
            _ => blocks.push(Block {
                table: *table,
                span: span.clone(),
                points: vec![index],
                has_gaps: false,
                words: Vec::new(),
                silent_until: None,
            }),
        }
    }
    blocks
}

impl Block {
    /// Smaller reads to try after a refusal: without the gaps, or else halves. Empty if there are none.
    pub(super) fn split(&self, points: &[Point]) -> Vec<Block> {
        let limits = Limits {
            gap: 0,
            length: self.span.len(),
        };
        let gapless = |part: &[usize]| plan(points, part.iter().copied(), limits);
        if self.has_gaps {
            gapless(&self.points)
        } else if self
            .points
            .iter()
            .all(|index| points[*index].span == self.span)
        {
            Vec::new()
        } else {
            let (low, high) = self.points.split_at(self.points.len() / 2);
            [gapless(low), gapless(high)].concat()
        }
    }
}
