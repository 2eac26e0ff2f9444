use std::sync::Arc;

use serde::Serialize;

use crate::{Value, suggest};

/// The only texts that an argument or a signal can hold. The default allows any. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Choices(Option<Arc<[Arc<str>]>>);

impl Choices {
    /// Whether any text is allowed.
    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    /// What to write instead, if `value` is text that is not among them.
    pub fn instead_of(&self, value: &Value) -> Option<String> {
        let (text, known) = (value.as_str()?, self.0.as_ref()?);
        let known = known.iter().map(|known| &**known);
        (known.clone().all(|known| known != text)).then(|| suggest(text, known))
    }
}

impl<T: Into<Arc<str>>> FromIterator<T> for Choices {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let distinct: indexmap::IndexSet<_> = texts.into_iter().map(Into::into).collect();
        Choices(Some(distinct.into_iter().collect()))
    }
}
