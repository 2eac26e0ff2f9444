//! Interned names and the dense ids of flows, tasks and steps.

use rustc_hash::FxHashMap;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub(crate) fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("fewer than 2^32 names"))
            }

            /// Counts from zero without gaps within one pump, so it can index an array.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

dense_id! {
    /// Text interned by [`Control::name`](crate::Control::name). It means something to that pump only.
    Name
}
dense_id! {
    /// A flow of a pump, in creation order.
    FlowId
}
dense_id! {
    /// One task name on one flow.
    TaskId
}
dense_id! {
    /// One step name in one task on one flow.
    StepId
}

/// A name for a step: a [`Name`] or a `&'static str`.
#[derive(Clone, Copy, Debug)]
pub struct StepName(pub(crate) Label);

impl From<Name> for StepName {
    fn from(name: Name) -> Self {
        Self(Label::Name(name))
    }
}

impl From<&'static str> for StepName {
    fn from(text: &'static str) -> Self {
        Self(Label::Text(text))
    }
}

/// A name as user code gives it, with no pump at hand to intern it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Label {
    /// The `type_name` of a function or type.
    Path(&'static str),
    Text(&'static str),
    Name(Name),
}

/// The last plain segment of a path: `arrive` for `axis::MoveTo<f64>::arrive::{{closure}}`.
fn last_segment(path: &str) -> String {
    let mut depth = 0_usize;
    let mut plain = String::new();
    for c in path.replace("->", "").chars() {
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    let named = |segment: &&str| !segment.is_empty() && !segment.starts_with('{');
    plain.rsplit("::").find(named).unwrap_or(path).to_owned()
}

/// A step of a task of a flow, by name and by id. Cheap to clone, and `Send`.
///
/// It displays as `flow.task.step`.
#[derive(Clone, PartialEq, Eq)]
pub struct Place(Arc<PlaceData>);

#[derive(PartialEq, Eq)]
struct PlaceData {
    id: StepId,
    name: Arc<str>,
    task: TaskData,
}

#[derive(Clone, PartialEq, Eq)]
struct TaskData {
    id: TaskId,
    name: Arc<str>,
    flow_id: FlowId,
    flow: Arc<str>,
}

impl Place {
    /// The flow's name.
    pub fn flow(&self) -> &str {
        &self.0.task.flow
    }

    /// The task's name.
    pub fn task(&self) -> &str {
        &self.0.task.name
    }

    /// The task's name, to keep without copying it.
    pub fn shared_task(&self) -> Arc<str> {
        self.0.task.name.clone()
    }

    /// The step's name.
    pub fn step(&self) -> &str {
        &self.0.name
    }

    /// The step's name, to keep without copying it.
    pub fn shared_step(&self) -> Arc<str> {
        self.0.name.clone()
    }

    /// The flow's id.
    #[inline]
    pub fn flow_id(&self) -> FlowId {
        self.0.task.flow_id
    }

    /// The id of this flow and task together.
    #[inline]
    pub fn task_id(&self) -> TaskId {
        self.0.task.id
    }

    /// The id of this flow, task and step together.
    #[inline]
    pub fn step_id(&self) -> StepId {
        self.0.id
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.flow(), self.task(), self.step())
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One pump's tables. They grow with the number of distinct names, never with runs.
#[derive(Default)]
pub(crate) struct Names {
    texts: Vec<Arc<str>>,
    by_text: HashMap<Arc<str>, Name>,
    by_address: FxHashMap<(usize, usize), Name>,
    /// Some of `by_address`, where they are found without hashing.
    recent: [Option<((usize, usize), Name)>; 32],
    tasks: Vec<TaskData>,
    task_ids: FxHashMap<(FlowId, Name), TaskId>,
    places: Vec<Place>,
    step_ids: FxHashMap<(TaskId, Name), StepId>,
}

impl Names {
    pub fn intern(&mut self, text: &str) -> Name {
        if let Some(&name) = self.by_text.get(text) {
            return name;
        }
        let (name, text) = (Name::new(self.texts.len()), Arc::<str>::from(text));
        self.texts.push(text.clone());
        self.by_text.insert(text, name);
        name
    }

    pub fn text(&self, name: Name) -> Arc<str> {
        self.texts
            .get(name.index())
            .cloned()
            .unwrap_or_else(|| "(a name from another pump)".into())
    }

    #[inline(always)]
    pub fn resolve(&mut self, label: Label) -> Name {
        match label {
            Label::Name(name) => name,
            Label::Path(text) => self.intern_static(text, last_segment),
            Label::Text(text) => self.intern_static(text, str::to_owned),
        }
    }

    /// Goes by the string's address, so that a transition hashes no text.
    #[inline(always)]
    fn intern_static(&mut self, text: &'static str, shorten: fn(&str) -> String) -> Name {
        let address = (text.as_ptr().addr(), text.len());
        let slot = (address.0 >> 3 ^ address.0) % self.recent.len();
        match self.recent[slot] {
            Some((known, name)) if known == address => name,
            _ => {
                let name = self.look_up(text, shorten);
                self.recent[slot] = Some((address, name));
                name
            }
        }
    }

    #[inline(never)]
    fn look_up(&mut self, text: &'static str, shorten: fn(&str) -> String) -> Name {
        let address = (text.as_ptr().addr(), text.len());
        self.by_address.get(&address).copied().unwrap_or_else(|| {
            let name = self.intern(&shorten(text));
            self.by_address.insert(address, name);
            name
        })
    }

    pub fn task(&mut self, flow_id: FlowId, flow: &Arc<str>, label: Label) -> TaskId {
        let name = self.resolve(label);
        if let Some(&id) = self.task_ids.get(&(flow_id, name)) {
            return id;
        }
        let id = TaskId::new(self.tasks.len());
        self.tasks.push(TaskData {
            id,
            name: self.text(name),
            flow_id,
            flow: flow.clone(),
        });
        self.task_ids.insert((flow_id, name), id);
        id
    }

    pub fn step(&mut self, task: TaskId, name: Name) -> StepId {
        if let Some(&id) = self.step_ids.get(&(task, name)) {
            return id;
        }
        let id = StepId::new(self.places.len());
        let data = PlaceData {
            id,
            name: self.text(name),
            task: self.tasks[task.index()].clone(),
        };
        self.places.push(Place(Arc::new(data)));
        self.step_ids.insert((task, name), id);
        id
    }

    #[inline]
    pub fn place(&self, step: StepId) -> &Place {
        &self.places[step.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::last_segment;

    #[test]
    fn a_path_is_shortened_to_its_last_plain_segment() {
        assert_eq!(last_segment("a::MoveTo::arrive"), "arrive");
        assert_eq!(last_segment("a::Send<alloc::vec::Vec<u8>>"), "Send");
        assert_eq!(last_segment("a::Call<fn() -> a::B>::reply"), "reply");
        assert_eq!(
            last_segment("<a::B as uniflow::Task>::entry::{{closure}}"),
            "entry"
        );
        assert_eq!(last_segment("a::이동::도착"), "도착");
    }
}
