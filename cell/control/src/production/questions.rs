//! Questions that `ask` steps put to the operator.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use uniflow::Signal;
use uniflow_value::{Args, Refusal, code, suggest};

use crate::runtime::Core;
use crate::{EventKind, Question};
use uniflow_plan::Own;

#[derive(Default)]
pub(crate) struct Questions {
    /// Each with where its answer goes, as an index in its choices.
    open: RefCell<Vec<(Question, Signal<Option<usize>>)>>,
    asked: Cell<u64>,
}

impl Questions {
    pub(crate) fn list(&self) -> Vec<Question> {
        self.open
            .borrow()
            .iter()
            .map(|(question, _)| question.clone())
            .collect()
    }
}

/// A question that has been put. Dropping it withdraws it.
pub(crate) struct Asked {
    core: Rc<Core>,
    pub question: Question,
    pub answer: Signal<Option<usize>>,
}

impl Asked {
    pub(crate) fn new(
        core: &Rc<Core>,
        flow: usize,
        message: String,
        choices: Vec<Arc<str>>,
    ) -> Self {
        let id = core.questions.asked.get() + 1;
        core.questions.asked.set(id);
        let question = Question {
            id,
            flow: core.plan.flows[flow].name.clone(),
            message,
            choices,
        };
        let answer = Signal::new(None);
        core.questions
            .open
            .borrow_mut()
            .push((question.clone(), answer.clone()));
        core.emit(EventKind::Asked {
            question: question.clone(),
        });
        core.set_own(Own::Asking, true);
        Asked {
            core: core.clone(),
            question,
            answer,
        }
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.core.close_question(self.question.id);
    }
}

impl Core {
    fn close_question(&self, id: u64) {
        self.questions
            .open
            .borrow_mut()
            .retain(|(question, _)| question.id != id);
        let any_open = !self.questions.open.borrow().is_empty();
        self.set_own(Own::Asking, any_open);
    }

    /// Answers the question with this id, or else the only one that is open.
    pub(crate) fn answer(&self, id: Option<u64>, choice: &str, giver: &str) -> Result<(), Refusal> {
        let open = self.questions.open.borrow().clone();
        let (question, answer) = match (id, &open[..]) {
            (None, [only]) => only,
            (None, [_, _, ..]) => {
                return Err(Refusal::new(
                    code::BAD_ARGUMENT,
                    "several questions are open; say which with `question`",
                ));
            }
            _ => (open.iter().find(|(question, _)| Some(question.id) == id))
                .ok_or_else(|| Refusal::new(code::WRONG_STATE, "no such question is open"))?,
        };
        let Some(index) = question.choices.iter().position(|known| **known == *choice) else {
            let hint = suggest(choice, question.choices.iter().map(|known| &**known));
            return Err(Refusal::new(
                code::BAD_ARGUMENT,
                format!("{choice:?} does not answer this question; {hint}"),
            ));
        };
        let fields = [
            ("flow", &*question.flow),
            ("question", &question.message),
            ("answer", choice),
        ];
        self.record(
            "answer",
            giver,
            Args::from(fields.map(|(key, text)| (key.into(), text.into()))),
        )?;
        answer.set(Some(index));
        self.close_question(question.id);
        Ok(())
    }
}
