//! Tries a step's expressions with every recipe and every pocket.

use uniflow_file::Span;
use uniflow_value::{Args, Refusal, Value};

use super::Checker;
use crate::Plan;
use crate::plan::{Formula, Pallet, Place};

/// A bound on the cases of a whole file, which keeps checking quick.
const MOST_CASES: usize = 2_000_000;

/// What some expressions read.
#[derive(Default)]
struct Reads<'a> {
    recipe: bool,
    pallet: Option<&'a Pallet>,
    /// What is known only when it runs. An index into a pallet is taken for the pocket's number.
    unknown: Vec<Place>,
}

fn reads<'a>(plan: &'a Plan, formulas: &[(String, Formula)]) -> Reads<'a> {
    let mut reads = Reads::default();
    for (_, place) in formulas
        .iter()
        .flat_map(|(_, formula)| formula.references())
    {
        let name = if let Place::Signal(signal) = place {
            &plan.signals[*signal].name
        } else {
            ""
        };
        let pallet = name
            .strip_suffix(".poses")
            .and_then(|name| plan.production.pallets.get(name));
        if name.starts_with("recipe.") {
            reads.recipe = true;
        } else if pallet.is_some() {
            reads.pallet = pallet;
        } else if !name.starts_with("poses.") && !reads.unknown.contains(place) {
            reads.unknown.push(*place);
        }
    }
    reads
}

/// Whether `place` is read between square brackets.
fn is_index(formulas: &[(String, Formula)], place: &Place) -> bool {
    formulas.iter().any(|(_, formula)| {
        let indices = formula
            .text()
            .split('[')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(']')?.0));
        let mut names = formula
            .references()
            .iter()
            .filter(|(_, read)| read == place);
        names.any(|(name, _)| indices.clone().any(|index| index.contains(&**name)))
    })
}

impl Checker {
    /// Works out `formulas` for every recipe and pocket that they read, if they read nothing else
    /// that changes, and reports the first case that `check` refuses.
    pub(super) fn try_cases(
        &mut self,
        formulas: &[(String, Formula)],
        span: Span,
        mut check: impl FnMut(&Plan, &Args) -> Result<(), Refusal>,
    ) {
        let plan = &self.plan;
        let Reads {
            recipe,
            pallet,
            unknown,
        } = reads(plan, formulas);
        let is_pocket = |place: &Place| pallet.is_some() && is_index(formulas, place);
        if unknown.len() > 1 || !unknown.iter().all(is_pocket) || self.cases > MOST_CASES {
            return;
        }
        let recipes: Vec<_> = if recipe {
            plan.production.recipes.iter().map(Some).collect()
        } else {
            vec![None]
        };
        let pallet = pallet.filter(|_| !unknown.is_empty());
        let pockets = pallet.map_or(1, |pallet| pallet.rows * pallet.columns);
        self.cases += recipes.len() * pockets;
        if self.cases > MOST_CASES {
            return self.problem(
                span,
                "there are too many recipes and pockets to try them all",
                "split the cell",
            );
        }
        let mut cases = recipes
            .into_iter()
            .flat_map(|recipe| (0..pockets).map(move |pocket| (recipe, pocket)));
        let refused = cases.find_map(|(recipe, pocket)| {
            let mut read = |place: &Place| match place {
                Place::Signal(signal) if !unknown.contains(place) => {
                    let of_recipe =
                        recipe.and_then(|(_, values)| values.iter().find(|(id, _)| id == signal));
                    of_recipe
                        .map(|(_, value)| value.clone())
                        .or_else(|| plan.signals[*signal].initial.clone())
                }
                _ => Some(Value::Int(pocket as i64)),
            };
            let values = formulas
                .iter()
                .map(|(name, formula)| Ok((name.clone(), formula.eval(&mut read)?)));
            let mut refusal = match values.collect::<Result<Args, Refusal>>() {
                Ok(values) => check(plan, &values).err()?,
                // A pose that is yet to be taught, or a guess at the pocket that was wrong.
                Err(fault) if fault.code == uniflow_value::code::STALE || !unknown.is_empty() => {
                    return None;
                }
                Err(fault) => fault,
            };
            if let Some(pallet) = pallet {
                refusal.message.insert_str(0, &pallet.in_pocket(pocket));
            }
            if let Some((name, _)) = recipe {
                refusal
                    .message
                    .insert_str(0, &format!("with the recipe `{name}`: "));
            }
            Some(refusal)
        });
        if let Some(refusal) = refused {
            self.refused(span, refusal);
        }
    }
}
