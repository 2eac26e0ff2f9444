//! Round trips, errors and load on the buses.

use std::time::Duration;

use prometheus::{Counter, IntCounter};
use uniflow_drivers::{DeviceId, DeviceSpec, ERROR_KINDS, LinkObserver, Wiring};

use super::{COMPUTER_TIMES, Histogram, MACHINE_TIMES, Publisher};

/// What has been asked of one device since the cell started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkTotals {
    /// Every request, failed or not.
    pub requests: u64,
    /// Those that failed.
    pub errors: u64,
}

pub(crate) struct LinkMetrics(Vec<Device>);

struct Device {
    requests: IntCounter,
    round_trip: Histogram,
    /// In the order of [`ERROR_KINDS`].
    errors: [IntCounter; ERROR_KINDS.len()],
    stood: Histogram,
    /// Shared by the devices of a bus.
    busy: Counter,
}

impl LinkMetrics {
    pub(super) fn new(new: &Publisher, wiring: &Wiring) -> Self {
        let labels = ["bus", "device"];
        let help = "Requests sent to a device.";
        let mut requests = new.family("bus_requests_total", help, labels);
        let help = "The round trip of requests that succeeded.";
        let mut round_trips = new.shaped(
            "bus_request_duration_seconds",
            help,
            labels,
            &COMPUTER_TIMES,
        );
        let help = "Requests that failed.";
        let mut errors = new.family("bus_errors_total", help, ["bus", "device", "kind"]);
        let help = "Time with a request under way. Its rate is the bus's load.";
        let mut busy = new.family("bus_busy_seconds_total", help, ["bus"]);
        let help = "How long a device stood done, from the end of a motion to its next task.";
        let mut stood = new.shaped("device_done_seconds", help, labels, &MACHINE_TIMES);

        let device = |device: &DeviceSpec| {
            let (bus, device) = (&*wiring.buses[device.bus].name, &*device.name);
            Device {
                requests: requests.with([bus, device]),
                round_trip: round_trips.with([bus, device]),
                errors: ERROR_KINDS.map(|kind| errors.with([bus, device, kind])),
                stood: stood.with([bus, device]),
                busy: busy.with([bus]),
            }
        };
        LinkMetrics(wiring.devices.iter().map(device).collect())
    }

    pub(crate) fn totals(&self, device: DeviceId) -> LinkTotals {
        let totals = self.0.get(device).map(|device| LinkTotals {
            errors: device.errors.iter().map(IntCounter::get).sum(),
            requests: device.requests.get(),
        });
        totals.unwrap_or_default()
    }
}

impl LinkObserver for LinkMetrics {
    fn transaction(&self, device: DeviceId, took: Duration, error: Option<&'static str>) {
        let device = &self.0[device];
        device.requests.inc();
        device.busy.inc_by(took.as_secs_f64());
        match ERROR_KINDS.iter().position(|kind| error == Some(kind)) {
            Some(kind) => device.errors[kind].inc(),
            None => device.round_trip.observe(took),
        }
    }

    fn stood(&self, device: DeviceId, time: Duration) {
        self.0[device].stood.observe(time);
    }
}
