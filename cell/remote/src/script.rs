//! Stands in for ROS on the bench.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value as Json;
use uniflow_value::{Value, suggest};

use crate::{Answer, Call, Device, Outside};

/// An [`Outside`] whose topics and answers are given by a test. Names are those of the cell
/// file: `DEVICE.SIGNAL` and `DEVICE.TASK`. Use it once the cell has been built.
#[derive(Default)]
pub struct Script(Mutex<State>);

#[derive(Default)]
struct State {
    devices: Vec<Device>,
    answers: HashMap<String, VecDeque<(Answer, Duration)>>,
    requests: HashMap<String, (usize, Json)>,
    published: HashMap<String, Json>,
}

impl State {
    /// The device and the index of `name` among the keys that `names` gives for each device.
    fn find(
        &self,
        name: &str,
        names: fn(&Device) -> Vec<&String>,
    ) -> Result<(&Device, usize), String> {
        let known = self.devices.iter().flat_map(|device| {
            let full = move |(index, own)| (format!("{}.{own}", device.name()), device, index);
            names(device).into_iter().enumerate().map(full)
        });
        let known: Vec<_> = known.collect();
        let found = known
            .iter()
            .find(|(full, ..)| full == name)
            .map(|(_, device, index)| (*device, *index));
        found.ok_or_else(|| {
            format!(
                "`{name}` is not of a remote device; {}",
                suggest(name, known.iter().map(|(full, ..)| &**full))
            )
        })
    }
}

impl Script {
    /// Holds a signal at `value`, as a publisher that keeps going would. `None` makes it stale.
    pub fn set(&self, signal: &str, value: Option<Value>) -> Result<(), String> {
        let state = self.0.lock();
        let (device, index) =
            state.find(signal, |device| device.settings().signals.keys().collect())?;
        let ty = device.settings().signals[index].ty;
        let value = value.map(|value| {
            value
                .to(ty)
                .ok_or(format!("`{signal}` must be {ty}, not {value}"))
        });
        device.set(index, (value.transpose()?, Duration::MAX));
        Ok(())
    }

    /// Adds an answer for a task, to come `delay` after its call. Answers are used in order, and
    /// the last is used from then on. A task that has none is never answered.
    pub fn answer(&self, task: &str, answer: Answer, delay: Duration) -> Result<(), String> {
        let mut state = self.0.lock();
        state.find(task, |device| device.settings().tasks.keys().collect())?;
        state
            .answers
            .entry(task.into())
            .or_default()
            .push_back((answer, delay));
        Ok(())
    }

    /// How often a task has been called, and its last request.
    pub fn calls(&self, task: &str) -> (usize, Json) {
        self.0
            .lock()
            .requests
            .get(task)
            .cloned()
            .unwrap_or_default()
    }

    /// The last message published on `topic`.
    pub fn published(&self, topic: &str) -> Option<Json> {
        self.0.lock().published.get(topic).cloned()
    }
}

impl Outside for Script {
    fn attach(&self, device: Device) {
        self.0.lock().devices.push(device);
    }

    fn publish(&self, device: &Device, index: usize, message: Json) {
        self.0
            .lock()
            .published
            .insert(device.settings().publish[index].topic.clone(), message);
    }

    fn call(&self, call: Call) {
        let (name, _) = call
            .device
            .settings()
            .tasks
            .get_index(call.task)
            .expect("a task of its device");
        let (name, mut state) = (format!("{}.{name}", call.device.name()), self.0.lock());
        let answer = state
            .answers
            .get_mut(&name)
            .and_then(|answers| match answers.len() {
                1 => answers.front().cloned(),
                _ => answers.pop_front(),
            });
        let (count, request) = state.requests.entry(name).or_default();
        (*count, *request) = (*count + 1, call.request.clone());
        // One that is never due can still be cancelled.
        let (answer, delay) = answer.unwrap_or((Answer::Withdrawn, uniflow_value::TimeSpan::MAX));
        call.answer_after(answer, delay);
    }
}
