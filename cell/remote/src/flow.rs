//! A remote device on the pump: it ages its signals, and publishes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use uniflow::{Control, Signal};
use uniflow_control::{CellContext, Severity};
use uniflow_value::{Fault, code};

use crate::outside::Slot;
use crate::{Answer, Device, Host, Remote};

/// The lasting state of a remote device.
pub struct RemoteFlow {
    pub(crate) cell: CellContext,
    pub(crate) device: Device,
    pub(crate) host: Option<Arc<Host>>,
    /// Changes when a message or an answer has come.
    pub(crate) doorbell: Signal<()>,
    moving: Signal<Option<Move>>,
}

/// The latest call that moves the device.
#[derive(Clone)]
struct Move {
    call: Arc<Mutex<Slot>>,
    sent: Duration,
    longest: Duration,
}

impl RemoteFlow {
    pub(crate) fn new(settings: Arc<Remote>, cell: CellContext, pump: &Control) -> RemoteFlow {
        let device = Device::new(cell.name(), settings, pump.handle());
        let flow = RemoteFlow {
            host: cell.service(),
            cell,
            device,
            doorbell: Signal::new(()),
            moving: Signal::default(),
        };
        if let Some(host) = &flow.host {
            host.0.attach(flow.device.clone());
            flow.follow_topics(pump);
            flow.watch_move(pump);
            for index in 0..flow.device.settings().publish.len() {
                flow.publish(pump, host.clone(), index);
            }
        }
        flow
    }

    /// The cell is not at rest until this call has been answered, which may take `longest`.
    pub(crate) fn follow_move(&self, pump: &Control, call: &Arc<Mutex<Slot>>, longest: Duration) {
        let (call, sent) = (call.clone(), pump.now());
        self.moving.update(|moving| {
            *moving = Some(Move {
                call,
                sent,
                longest,
            })
        });
        self.cell.set_moving(Some(longest));
    }

    /// A task that is held or has ended takes no step, so this sees the answer to its call.
    fn watch_move(&self, pump: &Control) {
        let (moving, doorbell) = (self.moving.clone(), self.doorbell.clone());
        self.cell.watch(pump, move |cell, pump| {
            let Some(Move {
                call,
                sent,
                longest,
            }) = moving.get()
            else {
                return;
            };
            doorbell.get();
            let call = call.lock();
            let ends = match &call.answer {
                // The hold that waits for it must not take it for ended.
                Some((Answer::Unconfirmed(_), _)) if !call.is_given_up => {
                    return cell.set_moving(Some(Duration::ZERO));
                }
                Some((_, delay)) => sent + *delay,
                None if call.is_given_up => sent + longest,
                None => return,
            };
            match pump.now() < ends {
                true => pump.wake_at(ends),
                false => cell.set_moving(None),
            }
        });
    }

    fn follow_topics(&self, pump: &Control) {
        let (device, doorbell) = (self.device.clone(), self.doorbell.clone());
        let mut good_until = vec![None; device.settings().signals.len()];
        self.cell.watch(pump, move |cell, pump| {
            doorbell.get();
            if let Some(message) = device.take_unconfirmed() {
                cell.raise(Severity::Alarm, Fault::new(code::STOP_UNCONFIRMED, message));
                // No word will come, so it is for an operator to look and reset it.
                cell.clear(code::STOP_UNCONFIRMED);
            }
            for (index, until) in good_until.iter_mut().enumerate() {
                if let Some((value, lasts)) = device.take(index) {
                    cell.publish(index, value);
                    *until = pump.now().checked_add(lasts);
                }
                if until.take_if(|until| *until <= pump.now()).is_some() {
                    cell.publish(index, None);
                }
            }
            good_until
                .iter()
                .flatten()
                .min()
                .into_iter()
                .for_each(|next| pump.wake_at(*next));
        });
    }

    /// The pump does the repeating, so that a subscriber's signal goes stale if the pump stalls.
    fn publish(&self, pump: &Control, host: Arc<Host>, index: usize) {
        let device = self.device.clone();
        let (mut last, mut due) = (None, Duration::ZERO);
        self.cell.watch(pump, move |cell, pump| {
            let topic = &device.settings().publish[index];
            let values: Option<Vec<_>> = topic
                .fields
                .values()
                .map(|input| cell.read(input).ok())
                .collect();
            if let Some(fresh) = &values {
                if values != last || pump.now() >= due {
                    let mut message = json!({});
                    topic
                        .fields
                        .keys()
                        .zip(fresh)
                        .for_each(|(field, value)| field.write(&mut message, value));
                    host.0.publish(&device, index, message);
                    due = pump.now() + topic.every.0;
                }
                pump.wake_at(due);
            }
            last = values;
        });
    }
}
