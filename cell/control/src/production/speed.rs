//! The speed override.

use uniflow_drivers::Kind;
use uniflow_value::{Args, Param, Refusal, Value, code};

use crate::TaskId;
use crate::runtime::{Core, Live};
use uniflow_plan::{Own, Way, Work};

impl Core {
    /// The speed override, as a factor of at most 1.
    pub(crate) fn speed(&self) -> f64 {
        // With a stored value that was not understood, the slowest is the safest.
        let percent = self.signals[Own::Speed.index()].get();
        percent.and_then(|percent| percent.as_f64()).unwrap_or(1.0) / 100.0
    }

    pub(crate) fn set_speed(&self, percent: f64, giver: &str) -> Result<(), Refusal> {
        let value = uniflow_plan::speed_param().check(&percent.into())?;
        // A stage keeps its queue through a hold, and emptying that would stop its spindle.
        let is_stage = |live: &Live| matches!(self.plan.flows[live.flow].kind, Kind::Stage(_));
        let held = self.runs.select(|live| live.held && is_stage(live));
        let mut held = held
            .into_iter()
            .filter_map(|run| self.runs.with(run, |live| live.task)?);
        if let Some(task) = held.find(|task| self.is_overridden(*task))
            && percent / 100.0 < self.speed()
        {
            let message = format!(
                "`{}` is held, and would go on as fast as before; stop it first",
                self.plan.label(task)
            );
            return Err(Refusal::new(code::WRONG_STATE, message));
        }
        self.change("override", giver, Own::Speed.index(), value, None)
    }

    /// Whether the override applies to a task.
    fn is_overridden(&self, task: TaskId) -> bool {
        let plan = &self.plan[task];
        matches!(plan.work, Work::Driver(_) | Work::MoveBy(_))
            && plan.way.is_some_and(|way| way != Way::Home)
    }

    /// Gives the factor for a task's speed, or refuses one that cannot be slowed down.
    pub(crate) fn check_speed(&self, task: TaskId) -> Result<f64, Refusal> {
        if !self.is_overridden(task) {
            return Ok(1.0);
        }
        let factor = uniflow::untracked(|| self.speed());
        // A speed that may be left out has no value to scale.
        let has_speed =
            |param: &Param| param.name == "speed" && (param.required || param.default.is_some());
        if factor < 1.0 && !self.plan[task].signature.args.iter().any(has_speed) {
            let message = format!(
                "`{}` cannot be slowed down; set the speed override to 100",
                self.plan.label(task)
            );
            return Err(Refusal::new(code::WRONG_STATE, message));
        }
        Ok(factor)
    }

    /// A task's arguments at `factor` of their speed.
    pub(crate) fn slowed(&self, task: TaskId, mut args: Args, factor: f64) -> Args {
        if let Some(Value::Float(speed)) = args.get_mut("speed")
            && let Ok(param) = self.plan[task].signature.param("speed")
            && factor < 1.0
        {
            *speed = (*speed * factor).max(param.min.unwrap_or(0.0));
        }
        args
    }
}
