//! Values to try an expression with, to learn what it does without running a cell.

use uniflow_value::{Type, Value};

use crate::plan::{Formula, Place, Plan};

/// The most combinations of values that are tried on one expression.
const COMBINATIONS: usize = 4096;

/// Combinations of values for the signals that an expression reads.
pub(crate) struct Samples<'a> {
    formula: &'a Formula,
    pub signals: Vec<usize>,
    /// Each has a value for every signal, in that order.
    pub rows: Vec<Vec<Value>>,
}

impl<'a> Samples<'a> {
    pub(crate) fn new(plan: &Plan, formula: &'a Formula) -> Self {
        let signals: Vec<usize> = crate::plan::signals_of(formula).collect();
        let mut rows = vec![Vec::new()];
        for signal in &signals {
            let values = candidates(plan.signals[*signal].ty, formula.text());
            let grown = values.iter().flat_map(|value| {
                let extended = |row: &Vec<Value>| [row, std::slice::from_ref(value)].concat();
                rows.iter().map(extended)
            });
            rows = grown.take(COMBINATIONS).collect();
        }
        Samples {
            formula,
            signals,
            rows,
        }
    }

    /// Whether every combination that is worth trying is among the rows.
    pub(crate) fn is_complete(&self) -> bool {
        (1..COMBINATIONS).contains(&self.rows.len())
    }

    /// The expression's value for a row, with one signal's value replaced if `but` says so.
    pub(crate) fn eval(&self, row: &[Value], but: Option<(usize, &Value)>) -> Option<Value> {
        let mut read = |place: &Place| match (*place, but) {
            (Place::Signal(read), Some((signal, value))) if read == signal => Some(value.clone()),
            (Place::Signal(read), _) => {
                Some(row[self.signals.iter().position(|one| *one == read)?].clone())
            }
            (Place::Local(_), _) => None,
        };
        self.formula.eval(&mut read).ok()
    }
}

/// Values worth trying for a signal: those at and around each number in the condition.
fn candidates(ty: Type, condition: &str) -> Vec<Value> {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
    let numbers = condition
        .split(|c| !is_in_word(c))
        .filter_map(|word| word.parse::<f64>().ok());
    let around = |number: f64| {
        let step = if number == 0.0 {
            1.0
        } else {
            number.abs() / 10.0
        };
        let step = if ty == Type::Int { step.ceil() } else { step };
        [number + step, number - step, number]
    };
    let near = numbers.flat_map(around).chain([0.0, 1.0]);
    match ty {
        Type::Bool => vec![false.into(), true.into()],
        Type::Int => near.map(|number| Value::Int(number as i64)).collect(),
        Type::Float => near.map(Value::Float).collect(),
        Type::Text | Type::Any => Vec::new(),
    }
}
