//! Checks what the world does about the controller's questions and records.

use uniflow_file::Expr;
use uniflow_value::Type;

use super::Checker;
use crate::format::{self, Named};
use crate::model::{Delayed, Duty, Formula, Reaction, Records};
use crate::names::index_of;

/// The variable that a scenario clears to answer the questions itself.
pub(crate) const ATTENDED: &str = "attended";

impl Checker<'_> {
    pub(super) fn operator(&mut self, duties: &Named<format::Duty>) {
        for duty in duties.values() {
            let formula = match &duty.when {
                Some(when) => self.formula(when, Type::Bool),
                None => Some(self.always()),
            };
            let (after, set) = (duty.after.0, self.settings(&duty.set));
            let empty = duty.empty.as_ref().and_then(|name| self.station(name));
            let fill = duty.fill.as_ref().and_then(|name| self.station(name));
            self.model.duties.extend(formula.map(|formula| Duty {
                asked: duty.asked.clone(),
                answer: duty.answer.clone(),
                act: Reaction {
                    when: Delayed { formula, after },
                    empty,
                    along: Vec::new(),
                    fill,
                    set,
                },
            }));
        }
    }

    fn always(&mut self) -> Formula {
        let always = Expr::from_value(true.into());
        self.model.formulas.push(always);
        self.model.formulas.len() - 1
    }

    pub(super) fn records(&mut self, records: &format::Records) {
        let by = index_of(&self.model.properties, "property of parts", &records.by);
        let (by, of) = (self.found(records.by.span, by), self.accepts(&records.of));
        self.model.records = by.zip(of).map(|(by, of)| Records { of, by });
    }
}
