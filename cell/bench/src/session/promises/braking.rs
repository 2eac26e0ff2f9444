//! An axis or a stage that is held or stopped slows down at once, however soon its move would end.

use std::time::Duration;

/// The time over which a speed is measured.
const WINDOW: Duration = Duration::from_millis(40);

#[derive(Default)]
pub(super) struct Braking {
    /// When the controller knew that it must stop the device.
    pub told: Option<Duration>,
    /// When the last window ended, and where the device was.
    last: Option<(Duration, Vec<f64>)>,
    /// Its speeds in the last three windows.
    speeds: [f64; 3],
}

impl Braking {
    /// Notes where the device is at `time` on its own clock, and returns whether it keeps its speed up.
    pub(super) fn runs_on(&mut self, time: Duration, place: Vec<f64>) -> bool {
        let (since, before) = self.last.get_or_insert_with(|| (time, place.clone()));
        let took = time.saturating_sub(*since);
        if took < WINDOW {
            return false;
        }
        let squares = before
            .iter()
            .zip(&place)
            .map(|(from, to)| (to - from).powi(2));
        let speed = squares.sum::<f64>().sqrt() / took.as_secs_f64();
        self.speeds = [self.speeds[1], self.speeds[2], speed];
        self.last = Some((time, place));
        let keeps_up = |pair: &[f64]| pair[0] > 0.0 && pair[1] >= 0.999 * pair[0];
        self.speeds.windows(2).all(keeps_up)
    }
}
