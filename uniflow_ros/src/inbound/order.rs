//! Decides whether a request was sent before a stop.
//!
//! DDS keeps no order between services, and resends a lost request seconds later. So the order of
//! arrival proves nothing, and the time at which a request was first sent must decide. That time
//! is read from the sender's clock, which on another computer can be wrong by any amount.
//!
//! | The sender | Its request is judged by |
//! |---|---|
//! | Gave the stop itself | The two times on its own clock. |
//! | Is on this computer, or its clock agrees with ours | Our clock. |
//! | Has a clock whose offset has been measured | Our clock, less the offset. |
//! | Has an unknown clock | Nothing: it counts as sent before any stop of the last 10 s. |

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::ros::stamp::{Sender, Stamp};

const MS: i64 = 1_000_000;
/// A clock agrees with ours if a request has come with no more lag than this, either way.
const SAME_CLOCK: i64 = 100 * MS;
/// Two requests measure a clock if they were sent `MEASURING_GAP` apart and their lags differ by
/// less than `SAME_LAG`. Requests that were held up arrive together, so their lags differ more.
const MEASURING_GAP: i64 = 500 * MS;
const SAME_LAG: i64 = 20 * MS;
/// How long after a stop an unknown clock is doubted. Fast DDS tries three resends in this time.
const DOUBT_TIME: Duration = Duration::from_secs(10);
/// A clock that has not been heard for this long may have drifted, and is forgotten.
const CLOCK_LIFETIME: Duration = Duration::from_secs(600);

/// The recent stops, and what is known about each sender's clock.
pub(super) struct StopOrder {
    /// Whether every sender is on this computer.
    is_one_computer: bool,
    clocks: HashMap<Sender, SenderClock>,
    stops: Vec<Stop>,
}

struct Stop {
    /// When the cell was given it.
    given: Instant,
    /// The one flow that it stops, or `None` for the whole cell.
    flow: Option<String>,
    /// `None` if it did not come over ROS.
    sender: Option<Sender>,
    /// When it was sent, on its sender's clock.
    sent: i64,
}

struct SenderClock {
    /// No request arrives before it is sent, so the clock is behind ours by this much at most.
    least_lag: i64,
    is_measured: bool,
    /// The request with which a later one is compared, to measure the clock.
    reference: Stamp,
}

impl SenderClock {
    fn hear(&mut self, request: Stamp) {
        let reference = self.reference;
        if request.sent.abs_diff(reference.sent) >= MEASURING_GAP as u64 {
            // Each measurement replaces the last, since a clock can drift or be set.
            if request.lag.abs_diff(reference.lag) < SAME_LAG as u64 {
                (self.least_lag, self.is_measured) = (reference.lag, true);
            }
            self.reference = request;
        }
        self.least_lag = self.least_lag.min(request.lag);
    }

    /// How far the clock is behind ours, if that is known.
    fn offset(&self, is_one_computer: bool) -> Option<i64> {
        match self.least_lag {
            lag if is_one_computer && lag >= -SAME_CLOCK => Some(lag.min(0)),
            lag if self.is_measured => Some(lag),
            lag if (-SAME_CLOCK..=SAME_CLOCK).contains(&lag) => Some(lag.min(0)),
            _ => None,
        }
    }
}

impl StopOrder {
    pub(super) fn new(is_one_computer: bool) -> StopOrder {
        StopOrder {
            is_one_computer,
            clocks: HashMap::new(),
            stops: Vec::new(),
        }
    }

    /// Learns about the sender's clock from a request of any kind.
    pub(super) fn hear(&mut self, request: Stamp) {
        if let Some(clock) = self.clocks.get_mut(&request.sender)
            && request.taken - clock.reference.taken < CLOCK_LIFETIME
        {
            return clock.hear(request);
        }
        self.clocks
            .retain(|_, clock| request.taken - clock.reference.taken < CLOCK_LIFETIME);
        let clock = SenderClock {
            least_lag: request.lag,
            is_measured: false,
            reference: request,
        };
        self.clocks.insert(request.sender, clock);
    }

    /// Notes that the cell, or one `flow` of it, was stopped at `given`.
    /// `request` is that stop, if it came over ROS.
    pub(super) fn stop(&mut self, given: Instant, request: Option<Stamp>, flow: Option<&str>) {
        let mut new = Stop {
            given,
            flow: flow.map(String::from),
            sender: request.map(|request| request.sender),
            sent: request.map_or(0, |request| request.sent),
        };
        // The new stop replaces the old ones that it covers, which keeps the list short.
        self.stops.retain(|old| {
            let is_recent = given - old.given < DOUBT_TIME;
            if is_recent && (old.sender, &old.flow) == (new.sender, &new.flow) {
                // One sender's stops can arrive out of order too.
                new.sent = new.sent.max(old.sent);
                return false;
            }
            is_recent || (new.flow.is_some() && new.flow != old.flow)
        });
        self.stops.push(new);
    }

    /// Fails with the reason if `request` may be older than a stop of the cell, or of the `flow`
    /// that it starts. The request must have been [heard](Self::hear).
    pub(super) fn check(&self, request: Stamp, flow: Option<&str>) -> Result<(), &'static str> {
        let clock = self.clocks.get(&request.sender);
        let offset = clock.and_then(|clock| clock.offset(self.is_one_computer));
        // Even with an unknown clock, the request is older than the promptest one by this much.
        let least_lag = clock.map_or(request.lag, |clock| clock.least_lag);
        let age = request.lag.saturating_sub(offset.unwrap_or(least_lag));
        let age = Duration::from_nanos(age.try_into().unwrap_or(0));

        let applies = |stop: &&Stop| stop.flow.is_none() || stop.flow.as_deref() == flow;
        for stop in self.stops.iter().filter(applies) {
            let since_stop = request.taken.checked_duration_since(stop.given);
            let is_older = since_stop.is_none_or(|since_stop| age >= since_stop);
            let is_recent = since_stop.is_none_or(|since_stop| since_stop < DOUBT_TIME);
            if stop.sender == Some(request.sender) {
                // The second test ends the refusals if the sender's clock has been set back.
                if request.sent <= stop.sent && (is_recent || is_older) {
                    return Err(OVERTAKEN);
                }
            } else if offset.is_none() && is_recent {
                return Err(UNKNOWN_CLOCK);
            } else if is_older {
                return Err(OVERTAKEN);
            }
        }
        Ok(())
    }
}

const OVERTAKEN: &str = "a stop overtook this request";
const UNKNOWN_CLOCK: &str = "this request may have been sent before the last stop, since its \
    sender's clock differs from the node's; send it again, and synchronise the two clocks";

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;
    /// How far a client's clock is ahead, in milliseconds.
    const SKEWS: [i64; 7] = [0, 500, -500, 2000, -2000, HOUR, -HOUR];

    /// A node on the network. All times are true times in milliseconds.
    struct Node(StopOrder, Instant);

    /// A client's number, and how far its clock is ahead.
    #[derive(Clone, Copy)]
    struct Client(u8, i64);

    const OTHER: Client = Client(9, 0);

    impl Node {
        fn new() -> Node {
            Node(StopOrder::new(false), Instant::now())
        }

        fn hear(&mut self, Client(id, skew): Client, sent: i64, taken: i64) -> Stamp {
            let stamp = Stamp {
                sender: [id; 12],
                sent: (sent + skew) * MS,
                lag: (taken - sent - skew) * MS,
                taken: self.1 + Duration::from_millis(taken as u64),
            };
            self.0.hear(stamp);
            stamp
        }

        fn stop(&mut self, client: Client, sent: i64, taken: i64) {
            let stamp = self.hear(client, sent, taken);
            self.0.stop(stamp.taken, Some(stamp), None);
        }

        fn starts(&mut self, client: Client, sent: i64, taken: i64) -> bool {
            let stamp = self.hear(client, sent, taken);
            self.0.check(stamp, None).is_ok()
        }
    }

    #[test]
    fn a_clients_own_stop_divides_its_starts_exactly_whatever_its_clock() {
        for skew in SKEWS {
            for delay in [1, 3000, 60_000] {
                let (mut node, client) = (Node::new(), Client(1, skew));
                node.stop(client, 1000, 1001);
                assert!(!node.starts(client, 999, 1001 + delay), "{skew} {delay}");
                assert!(node.starts(client, 1002, 1002 + delay), "{skew} {delay}");
            }
        }
    }

    #[test]
    fn anothers_stop_divides_the_starts_of_a_client_that_has_been_heard() {
        for skew in SKEWS {
            for delay in [1, 3000, 60_000] {
                let (mut node, client) = (Node::new(), Client(1, skew));
                node.hear(client, 0, 1);
                node.hear(client, 600, 601);
                node.stop(OTHER, 1000, 1001);
                assert!(!node.starts(client, 999, 1001 + delay), "{skew} {delay}");
                assert!(node.starts(client, 1002, 1002 + delay), "{skew} {delay}");
            }
        }
    }

    #[test]
    fn a_burst_that_was_held_up_is_refused_though_its_sender_is_new() {
        for skew in SKEWS {
            let (mut node, client) = (Node::new(), Client(1, skew));
            node.stop(OTHER, 2000, 2001);
            for n in 0..200 {
                assert!(!node.starts(client, n * 10, 5000 + n), "{skew} {n}");
            }
        }
    }

    #[test]
    fn an_unknown_clock_is_refused_only_until_it_is_measured_or_ten_seconds_have_passed() {
        for skew in [HOUR, -HOUR] {
            let mut node = Node::new();
            node.stop(OTHER, 0, 1);
            assert!(!node.starts(Client(1, skew), 100, 101));
            assert!(node.starts(Client(1, skew), 700, 702));
            assert!(node.starts(Client(2, 0), 800, 801));
            assert!(node.starts(Client(3, skew), 10_001, 10_002));
        }
    }

    #[test]
    fn a_clock_that_is_set_back_does_not_lock_its_client_out() {
        for stopper in [Client(1, 0), OTHER] {
            let mut node = Node::new();
            node.hear(Client(1, 0), 0, 1);
            node.stop(stopper, 1000, 1001);
            node.hear(Client(1, -HOUR), 2000, 2001);
            assert!(node.starts(Client(1, -HOUR), 11_001, 11_002));
        }
    }

    #[test]
    fn a_clients_own_stop_does_not_hide_a_later_one() {
        let (mut node, client) = (Node::new(), Client(1, 0));
        node.stop(OTHER, 2000, 2001);
        node.stop(client, 0, 3000);
        assert!(!node.starts(client, 1000, 3001));
    }

    #[test]
    fn a_devices_stop_refuses_only_that_devices_starts_and_hides_no_stop_of_the_cell() {
        let (mut node, client) = (Node::new(), Client(1, 0));
        node.stop(client, 1000, 1001);
        let stop = node.hear(client, 20_000, 20_001);
        node.0.stop(stop.taken, Some(stop), Some("x"));
        let start = node.hear(client, 19_000, 20_002);
        assert!(node.0.check(start, Some("x")).is_err());
        assert!(node.0.check(start, Some("y")).is_ok());
        assert!(!node.starts(client, 999, 20_003));
    }

    #[test]
    fn on_one_computer_even_a_new_sender_is_judged_exactly() {
        for delay in [1, 3000, 60_000] {
            let mut node = Node(StopOrder::new(true), Instant::now());
            node.stop(OTHER, 1000, 1001);
            assert!(!node.starts(Client(1, 0), 1000, 1001 + delay));
            assert!(node.starts(Client(2, 0), 1002, 1002 + delay));
        }
    }
}
