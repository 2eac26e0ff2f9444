//! Cuts the bytes from a serial device into lines, in bounded memory.

/// The longest line that is kept, unless another limit is given. A longer one is dropped whole.
pub(crate) const LONGEST: usize = 4096;

pub(crate) struct Lines {
    terminator: Vec<u8>,
    longest: usize,
    /// A line has been dropped for its length.
    pub(crate) overflowed: bool,
    pending: Vec<u8>,
    /// The pending line is too long, or its beginning cannot be trusted.
    spoilt: bool,
}

impl Lines {
    pub(crate) fn new(terminator: &[u8]) -> Self {
        Lines::with_limit(terminator, LONGEST)
    }

    /// With an empty terminator, only [`end`](Self::end) ends a line.
    pub(crate) fn with_limit(terminator: &[u8], longest: usize) -> Self {
        Lines {
            longest,
            overflowed: false,
            terminator: terminator.to_vec(),
            pending: Vec::new(),
            spoilt: false,
        }
    }

    /// Calls `each` for every line that these bytes complete, without its terminator.
    pub(crate) fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8])) {
        for &byte in bytes {
            self.pending.push(byte);
            let Some(length) = self.pending.len().checked_sub(self.terminator.len()) else {
                continue;
            };
            if self.terminator.last() == Some(&byte) && self.pending.ends_with(&self.terminator) {
                if !std::mem::take(&mut self.spoilt) {
                    each(&self.pending[..length]);
                }
                self.pending.clear();
            } else if length >= self.longest {
                // What is kept may be the start of the terminator.
                self.pending.drain(..self.pending.len().min(length + 1));
                self.overflowed = true;
                self.spoilt = true;
            }
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.spoilt || !self.pending.is_empty()
    }

    /// Ends the line that has begun, as a terminator would.
    pub(crate) fn end(&mut self, each: impl FnOnce(&[u8])) {
        if !self.spoilt {
            each(&self.pending);
        }
        self.clear();
    }

    /// Drops the line that has begun, if one has, once it ends.
    pub(crate) fn spoil(&mut self) {
        // What is left of a longer line end than the terminator is no beginning.
        self.spoilt |= self.pending.iter().any(|byte| !b"\r\n".contains(byte));
    }

    /// Forgets the line that has begun, as when its sender has restarted.
    pub(crate) fn clear(&mut self) {
        self.pending.clear();
        self.spoilt = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_are_split() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let terminator = ["\n", "\r\n", "\r\n\u{3}"][random.usize(..3)];
            let length = |random: &mut fastrand::Rng| match random.u8(..8) {
                0 => random.usize(LONGEST - 2..LONGEST + 3),
                1 => random.usize(..3 * LONGEST),
                _ => random.usize(..20),
            };
            let sent: Vec<String> = (0..8).map(|_| "x".repeat(length(&mut random))).collect();
            let stream = sent.join(terminator) + terminator;
            let (mut lines, mut got) = (Lines::new(terminator.as_bytes()), Vec::new());
            for piece in stream.as_bytes().chunks(random.usize(1..50)) {
                lines.feed(piece, |line| got.push(line.len()));
            }
            let kept = sent.iter().map(String::len).filter(|n| *n <= LONGEST);
            assert_eq!(got, kept.collect::<Vec<_>>());
        }
    }

    #[test]
    fn endless_bytes_cost_bounded_memory() {
        let mut lines = Lines::new(b"\r\n");
        for _ in 0..1000 {
            lines.feed(&[b'x'; 1000], |_| panic!("there is no line"));
        }
        assert!(lines.pending.capacity() <= 2 * LONGEST);
    }
}
