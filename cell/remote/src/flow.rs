//! A remote device on the pump: it ages its signals, and publishes.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use uniflow::{Control, Signal};
use uniflow_control::CellContext;

use crate::motion::{Motion, raise_unconfirmed};
use crate::{Device, Host, Remote};

/// The lasting state of a remote device.
pub struct RemoteFlow {
    pub(crate) cell: CellContext,
    pub(crate) device: Device,
    pub(crate) host: Option<Arc<Host>>,
    /// Changes when a message or an answer has come.
    pub(crate) doorbell: Signal<()>,
    pub(crate) motion: Rc<RefCell<Motion>>,
}

impl RemoteFlow {
    pub(crate) fn new(settings: Arc<Remote>, cell: CellContext, pump: &Control) -> RemoteFlow {
        let device = Device::new(cell.name(), settings, pump.handle());
        let flow = RemoteFlow {
            host: cell.service(),
            cell,
            device,
            doorbell: Signal::new(()),
            motion: Rc::default(),
        };
        if let Some(host) = &flow.host {
            host.0.attach(flow.device.clone());
            flow.follow_topics(pump);
            flow.watch_motion(pump, host.clone());
            for index in 0..flow.device.settings().publish.len() {
                flow.publish(pump, host.clone(), index);
            }
        }
        flow
    }

    /// Tells the cell whether the device is at rest, and stops one that runs on in a hold.
    fn watch_motion(&self, pump: &Control, host: Arc<Host>) {
        let (motion, device) = (self.motion.clone(), self.device.clone());
        let doorbell = self.doorbell.clone();
        self.cell.watch(pump, move |cell, pump| {
            doorbell.get();
            motion.borrow_mut().watch(cell, pump, &device, &host);
        });
    }

    fn follow_topics(&self, pump: &Control) {
        let (device, doorbell) = (self.device.clone(), self.doorbell.clone());
        let mut good_until = vec![None; device.settings().signals.len()];
        self.cell.watch(pump, move |cell, pump| {
            doorbell.get();
            if let Some(message) = device.take_unconfirmed() {
                raise_unconfirmed(cell, message);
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
