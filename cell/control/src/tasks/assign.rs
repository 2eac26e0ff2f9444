//! The steps `set`, `record` and `count`: one change that is made whole or not at all.

use uniflow::RunId;
use uniflow_value::{Fault, Value};

use super::frame::Frame;
use crate::runtime::{Write, Writer};
use uniflow_plan::{Assignment, Formula, Place};
use uniflow_plan::{check_shape, with_item};

impl Frame {
    /// Works out every value, and only then changes anything. Gives the writes to wait for,
    /// and false if a run that may only make things safe left some out.
    pub(super) fn change(
        &self,
        run: RunId,
        targets: &[Assignment],
        record: Option<&[(String, Formula)]>,
        count: Option<bool>,
    ) -> Result<(Vec<Write>, bool), Fault> {
        let (core, safe_only) = (&self.core, self.core.is_safe_only(run));
        let (mut outputs, mut variables, mut missing) = (Vec::new(), Vec::new(), Ok(()));
        for target in targets {
            match (target.place, self.value_of(target, &variables)) {
                (_, Err(fault)) if safe_only => missing = Err(fault),
                (Place::Signal(signal), value) if core.plan.signals[signal].output.is_some() => {
                    let value = value?;
                    outputs.extend(
                        (!safe_only || core.is_safe(signal, &value)).then_some((signal, value)),
                    );
                }
                (place, value) => variables.push((place, value?)),
            }
        }
        let is_whole = outputs.len() + variables.len() == targets.len();
        // A record is stored with all of its `set` or not at all, but safe values go out regardless.
        let fields = record.map(|fields| missing.and_then(|()| self.eval_all(fields)));
        if safe_only && matches!(fields, Some(Err(_))) {
            core.write(Writer::Run(run), &outputs)?;
        }
        let fields = fields.transpose()?;
        for (signal, value) in &outputs {
            core.permit(Writer::Run(run), *signal, value)?;
        }
        if let Some(fields) = fields {
            core.record("record", &core.plan.label(self.task), fields)?;
        }
        for (place, value) in variables {
            match place {
                Place::Signal(signal) => core.assign(signal, value),
                Place::Local(slot) => self.store(slot, value),
            }
        }
        count.inspect(|good| core.count(*good));
        Ok((core.write(Writer::Run(run), &outputs)?, is_whole))
    }

    /// The whole new value of a target. `earlier` are the step's other changes, to other items perhaps.
    fn value_of(
        &self,
        Assignment {
            place,
            index,
            value,
        }: &Assignment,
        earlier: &[(Place, Value)],
    ) -> Result<Value, Fault> {
        let name = match *place {
            Place::Signal(signal) => &*self.core.plan.signals[signal].name,
            Place::Local(slot) => &self.program.locals[slot].name,
        };
        let mut value = self.eval(value)?;
        if let Some(index) = index {
            let whole = earlier
                .iter()
                .rfind(|(other, _)| other == place)
                .map(|(_, whole)| whole.clone());
            value = with_item(
                name,
                whole.or_else(|| self.read(place)),
                &self.eval(index)?,
                value,
            )?;
        }
        match *place {
            Place::Signal(signal) if self.core.plan.signals[signal].settable => {
                self.core.fit(signal, &value)
            }
            Place::Signal(_) => Ok(value),
            Place::Local(slot) => {
                check_shape(name, self.program.locals[slot].initial.as_ref(), &value)
                    .map(|()| value)
            }
        }
    }
}
