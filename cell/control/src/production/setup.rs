//! What an operator changes by hand. Each change is recorded, and stored before it is acknowledged.

use uniflow_value::{Args, Refusal, Value, code, suggest};

use crate::State;
use crate::runtime::Core;
use uniflow_plan::named;
use uniflow_plan::with_item;

fn refusal(code: &'static str, message: String) -> Result<(), Refusal> {
    Err(Refusal::new(code, message))
}

impl Core {
    /// Sets a signal by hand, with a record of what it was. `shown` names it there.
    pub(super) fn change(
        &self,
        kind: &str,
        giver: &str,
        signal: usize,
        value: Value,
        shown: Option<Args>,
    ) -> Result<(), Refusal> {
        let fields = shown.unwrap_or_else(|| {
            let was = self.signals[signal].get().map(|was| ("was".into(), was));
            let name = ("name".into(), (*self.plan.signals[signal].name).into());
            [name]
                .into_iter()
                .chain(was)
                .chain([("value".into(), value.clone())])
                .collect()
        });
        self.record(kind, giver, fields)?;
        self.assign(signal, value);
        Ok(())
    }

    pub(crate) fn set_variable(
        &self,
        name: &str,
        value: &Value,
        giver: &str,
    ) -> Result<(), Refusal> {
        let is_variable = |signal: &usize| self.plan.signals[*signal].name.starts_with("vars.");
        let Some(signal) = self
            .plan
            .signal(&format!(
                "vars.{}",
                name.strip_prefix("vars.").unwrap_or(name)
            ))
            .filter(is_variable)
        else {
            let hint = suggest(
                name,
                self.plan
                    .signals
                    .iter()
                    .filter_map(|signal| signal.name.strip_prefix("vars.")),
            );
            return refusal(
                code::BAD_ARGUMENT,
                format!("there is no variable {name:?}; {hint}"),
            );
        };
        self.change("correction", giver, signal, self.fit(signal, value)?, None)
    }

    pub(crate) fn teach(&self, name: &str, giver: &str) -> Result<(), Refusal> {
        let pose = named(&self.plan.production.poses, "pose", name)?;
        if !self.supervisor.state().is_at_rest() {
            return Err(self.wrong_state());
        }
        let mut here = Args::new();
        for (coordinate, axis) in &self.plan.production.groups[&pose.group].axes {
            let flow = &self.plan.flows[axis.flow];
            let is_moving = self
                .plan
                .signal_of(axis.flow, "moving")
                .is_some_and(|moving| self.signals[moving].get() != Some(false.into()));
            let Some(position) = self.position(axis) else {
                return refusal(
                    code::NOT_HOMED,
                    format!(
                        "`{}` is not homed, so its position means nothing",
                        flow.name
                    ),
                );
            };
            if is_moving || !self.runs.select(|live| live.flow == axis.flow).is_empty() {
                return refusal(code::BUSY, format!("`{}` is moving", flow.name));
            }
            // An axis that stands on its limit may read a hair beyond it.
            let [low, high] = flow.coordinates()[axis.coordinate].limits;
            let position = if (position - position.clamp(low, high)).abs() < 0.1 {
                position.clamp(low, high)
            } else {
                position
            };
            here.insert(coordinate.clone(), position.into());
        }
        self.plan.targets(
            pose.group,
            &Args::from([("pose".into(), here.clone().into())]),
            |_| None,
        )?;
        let here = Value::from(here);
        for (name, pallet) in &self.plan.production.pallets {
            if pallet.corners.contains(&pose.signal) {
                pallet.check_corners(name, |corner| match corner == pose.signal {
                    true => Some(here.clone()),
                    false => self.signals[corner].get(),
                })?;
            }
        }
        self.change("teach", giver, pose.signal, here, None)
    }

    pub(crate) fn choose_recipe(&self, name: &str, giver: &str) -> Result<(), Refusal> {
        let (signal, value) = &named(&self.plan.production.recipes, "recipe", name)?[0];
        let state = self.supervisor.state();
        if !matches!(state, State::Stopped | State::Idle) {
            return refusal(
                code::WRONG_STATE,
                format!("the recipe changes in stopped or idle, and the cell is {state}"),
            );
        }
        if !self.runs.is_empty() {
            return refusal(
                code::BUSY,
                "a task is running, and would see two recipes".into(),
            );
        }
        self.change("recipe", giver, *signal, value.clone(), None)
    }

    pub(crate) fn choose_recipe_number(&self, number: i64, giver: &str) -> Result<(), Refusal> {
        let wanted = self
            .plan
            .signal("recipe.number")
            .map(|signal| (signal, Value::Int(number)));
        match self.plan.production.recipes.iter().find(|(_, values)| {
            wanted
                .as_ref()
                .is_some_and(|wanted| values.contains(wanted))
        }) {
            Some((name, _)) => self.choose_recipe(name, giver),
            None => refusal(
                code::BAD_ARGUMENT,
                format!("no recipe has the number {number}"),
            ),
        }
    }

    /// Sets the state of one pocket, by its row and column from 1, or of all.
    pub(crate) fn correct_pocket(
        &self,
        name: &str,
        pocket: Option<[i64; 2]>,
        state: &str,
        giver: &str,
    ) -> Result<(), Refusal> {
        let (pallet, state) = (
            named(&self.plan.production.pallets, "pallet", name)?,
            Value::from(state),
        );
        pallet.check_state(&state)?;
        let is_working = matches!(
            self.supervisor.state(),
            State::Execute | State::Starting | State::Completing | State::Resetting
        );
        if is_working && self.questions.list().is_empty() {
            return refusal(
                code::WRONG_STATE,
                "the program is at work; hold or stop it first".into(),
            );
        }
        let mut fields = Args::from([("pallet".into(), name.into())]);
        let pockets = match pocket {
            None => vec![state.clone(); pallet.rows * pallet.columns].into(),
            Some([row, column])
                if (1..=pallet.rows as i64).contains(&row)
                    && (1..=pallet.columns as i64).contains(&column) =>
            {
                fields.extend([("row".into(), row.into()), ("column".into(), column.into())]);
                let index = (row - 1) * pallet.columns as i64 + column - 1;
                with_item(
                    name,
                    self.signals[pallet.pockets].get(),
                    &index.into(),
                    state.clone(),
                )?
            }
            Some(_) => {
                return refusal(
                    code::OUT_OF_RANGE,
                    format!(
                        "`{name}` has rows 1 to {} and columns 1 to {}",
                        pallet.rows, pallet.columns
                    ),
                );
            }
        };
        fields.insert("state".into(), state);
        self.change("correction", giver, pallet.pockets, pockets, Some(fields))
    }
}
