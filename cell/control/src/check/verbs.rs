//! Compiles the steps that hold no other steps.

use uniflow_file::{Node, Span};
use uniflow_value::{Param, Signature, TimeSpan, Type, suggest};

use super::calls::Passed;
use super::steps::{Compiler, Site};
use crate::format::{Name, Named, Step, Verdict};
use crate::plan::{Action, Formula, Place, Work};

impl Compiler<'_> {
    /// `value` is what follows the verb. `target` is the local that a retried `run` may use.
    pub(super) fn action(
        &mut self,
        verb: &str,
        step: &Step,
        value: &Node,
        site: &Site,
        target: Option<usize>,
    ) -> Option<Action> {
        Some(match verb {
            "run" => self.run(step, site, target)?,
            "set" => Action::Set(
                step.set
                    .iter()
                    .filter_map(|(name, node)| self.assign(name, node))
                    .collect(),
            ),
            "wait" => {
                let settle = step.settle.unwrap_or_default().0;
                if site.timeout.is_some_and(|timeout| timeout < settle) {
                    self.checker.problem(
                        site.span,
                        "this `wait` times out before it can settle",
                        "make `timeout` longer than `settle`",
                    );
                }
                Action::Wait {
                    condition: self.formula(value, Type::Bool),
                    settle,
                }
            }
            "event" => {
                let name = self.event_name(step.event.as_ref()?);
                let event = self.checker.plan.events.insert_full(name.as_str().into()).0;
                self.checker.awaited.insert(event);
                self.program.events.push(event);
                let into = step
                    .into
                    .as_ref()
                    .map(|name| self.receiver(name, None, Type::Any));
                Action::Event { event, into }
            }
            "post" => {
                let name = self.event_name(step.post.as_ref()?);
                let fields = step
                    .payload
                    .iter()
                    .map(|(key, node)| (key.value.clone(), self.formula(node, Type::Any)));
                Action::Post {
                    payload: fields.collect(),
                    event: self.checker.posted(&name),
                }
            }
            "delay" if value.as_str().is_some_and(|text| text.starts_with("${")) => {
                let seconds =
                    Param::new("delay", Type::Float, "").range(0.0, TimeSpan::MAX.as_secs_f64());
                Action::Delay(self.checked(value, &seconds))
            }
            "delay" => {
                let TimeSpan(delay) = self.checker.decode(value)?;
                Action::Delay(Formula::from_value(delay.as_secs_f64().into()))
            }
            "fail" => {
                let code = step
                    .code
                    .as_ref()
                    .filter(|code| self.checker.check_name(code));
                let code = code.map_or("failed", |code| code.as_str()).to_owned();
                Action::Fail {
                    code,
                    message: self.formula(value, Type::Text),
                }
            }
            "return" => {
                self.returns = true;
                if let Some(place) = site.context.no_return {
                    self.checker.problem(
                        site.span,
                        format!("{place} cannot `return`"),
                        "set a variable instead",
                    );
                }
                let own = &self.checker.plan[self.id].signature;
                let results = Signature {
                    args: own.results.clone(),
                    ..Signature::new("return", "")
                };
                Action::Return(self.arguments(&results, &step.results, site.span))
            }
            "count" => Action::Count {
                good: step.count? == Verdict::Good,
            },
            "log" => Action::Log(self.formula(value, Type::Text)),
            "command" => Action::Command(step.command.as_ref()?.value),
            _ => unreachable!("`{verb}` holds other steps"),
        })
    }

    fn run(&mut self, step: &Step, site: &Site, target: Option<usize>) -> Option<Action> {
        let Some(task) = self.checker.task(step.run.as_ref()?, &self.scope) else {
            if let Some(name) = &step.into {
                self.receiver(name, None, Type::Any);
            }
            return None;
        };
        let signature = self.checker.plan[task].signature.clone();
        let args = self.arguments(&signature, &step.args, site.span);
        let own_args = self.checker.plan[self.id].signature.args.len();
        for ((name, formula), node) in args
            .iter()
            .filter_map(|arg| Some((arg, step.args.get(arg.0.as_str())?)))
        {
            let passed = match (
                formula.constant().and_then(|value| value.as_f64()),
                formula.references(),
            ) {
                (Some(number), _) => Passed::Number(number, node.span()),
                (_, [(written, Place::Local(slot))])
                    if *slot < own_args
                        && **written == *formula.text()
                        && !site.context.conditional =>
                {
                    Passed::Argument(*slot)
                }
                _ => continue,
            };
            let index = signature.args.iter().position(|param| param.name == *name);
            self.notes
                .passed
                .extend(index.map(|index| (task, index, passed)));
        }
        let mut into = Vec::new();
        if let Some(name) = &step.into {
            if signature.results.is_empty() {
                let message = format!("`{}` returns nothing", self.checker.plan.label(task));
                self.checker.problem(name.span, message, "remove `into`");
            }
            for Param {
                name: field, ty, ..
            } in &signature.results
            {
                into.push((field.clone(), self.receiver(name, Some(field), *ty)));
            }
        }
        let target = target.filter(|_| matches!(self.checker.plan[task].work, Work::MoveBy(_)));
        Some(Action::Run {
            task,
            args,
            into,
            target,
        })
    }

    /// The local `name` or `name.field`, which several steps may fill with the same type.
    fn receiver(&mut self, name: &Name, field: Option<&str>, ty: Type) -> usize {
        let full = field.map_or(name.value.clone(), |field| format!("{}.{field}", **name));
        let own_args = self.checker.plan[self.id].signature.args.len();
        match self.scope.locals.get(&full) {
            Some(&(slot, known)) if known == ty && slot >= own_args => return slot,
            Some(_) => {
                let message = format!("`{full}` holds something else already");
                self.checker
                    .problem(name.span, message, "choose another name");
            }
            None => self.check_free(name),
        }
        self.named_local(full, ty, None)
    }

    fn arguments(
        &mut self,
        signature: &Signature,
        given: &Named<Node>,
        span: Span,
    ) -> Vec<(String, Formula)> {
        let mut args = Vec::new();
        for (name, node) in given {
            match signature.param(name) {
                Ok(param) => args.push((name.value.clone(), self.checked(node, param))),
                Err(refusal) => self.checker.refused(name.span, refusal),
            }
        }
        // A misspelt argument is also a missing one, and once is enough.
        let misspelt = args.len() < given.len();
        for param in signature
            .args
            .iter()
            .filter(|param| param.required && !misspelt)
        {
            if !given.contains_key(param.name.as_str()) {
                let message = format!("`{}` needs `{}`", signature.name, param.name);
                self.checker
                    .problem(span, message, format!("give it {}", param.ty));
            }
        }
        args
    }

    /// An expression for `param`. If it is a constant, it is checked against the limits now.
    fn checked(&mut self, node: &Node, param: &Param) -> Formula {
        let Some(formula) = self.checker.formula(node, param.ty, &self.scope) else {
            return Formula::from_value(false.into());
        };
        if let Some(Err(refusal)) = formula.constant().map(|value| param.check(value)) {
            let help = match (param.min, param.max) {
                (Some(min), Some(max)) => format!("it must lie between {min} and {max}"),
                _ => String::new(),
            };
            self.checker.problem(node.span(), refusal.message, help);
        }
        formula
    }

    fn assign(&mut self, name: &Name, node: &Node) -> Option<(Place, Formula)> {
        let place = self.checker.target(name, &self.scope)?;
        let param = match place {
            Place::Signal(signal) => self.checker.plan.signals[signal].param(name),
            Place::Local(slot) if slot < self.checker.plan[self.id].signature.args.len() => {
                let message = format!("`{}` is an argument, and cannot be set", **name);
                self.checker
                    .problem(name.span, message, "add a variable under `vars`");
                return None;
            }
            Place::Local(slot) => Param::new(name.as_str(), self.program.locals[slot].ty, ""),
        };
        Some((place, self.checked(node, &param)))
    }

    fn event_name(&mut self, written: &Name) -> Name {
        let name = Name {
            value: self.scope.expand(written),
            span: written.span,
        };
        self.checker.check_name(&name);
        name
    }

    pub(super) fn zones(&mut self, node: &Node) -> Vec<usize> {
        let mut zones = Vec::new();
        for written in self.checker.one_or_more(node) {
            let name = self.scope.expand(&written);
            match self.checker.zone_names.get(&name) {
                Some(zone) => zones.push(*zone),
                None => {
                    let help = suggest(
                        &name,
                        self.checker.plan.zones.iter().map(|zone| &*zone.name),
                    );
                    self.checker
                        .problem(written.span, format!("there is no zone `{name}`"), help);
                }
            }
        }
        zones
    }
}
