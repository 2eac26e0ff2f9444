//! Questions that `ask` steps put to the operator.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use uniflow::Signal;
use uniflow_value::{Args, Refusal, code, suggest};

use super::{Emitter, Memory, Signals};
use crate::{EventKind, Question};
use uniflow_plan::Own;

pub(crate) struct Questions {
    emitter: Rc<Emitter>,
    signals: Rc<Signals>,
    memory: Rc<Memory>,
    /// Each with where its answer goes, as an index in its choices.
    open: RefCell<Vec<(Question, Signal<Option<usize>>)>>,
    asked: Cell<u64>,
}

impl Questions {
    pub(crate) fn new(emitter: &Rc<Emitter>, signals: &Rc<Signals>, memory: &Rc<Memory>) -> Self {
        Questions {
            emitter: emitter.clone(),
            signals: signals.clone(),
            memory: memory.clone(),
            open: RefCell::default(),
            asked: Cell::default(),
        }
    }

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
    questions: Rc<Questions>,
    pub question: Question,
    pub answer: Signal<Option<usize>>,
}

impl Asked {
    pub(crate) fn new(
        questions: &Rc<Questions>,
        flow: Arc<str>,
        message: String,
        choices: Vec<Arc<str>>,
    ) -> Self {
        let id = questions.asked.get() + 1;
        questions.asked.set(id);
        let question = Question {
            id,
            flow,
            message,
            choices,
        };
        let answer = Signal::new(None);
        questions
            .open
            .borrow_mut()
            .push((question.clone(), answer.clone()));
        questions.emitter.emit(EventKind::Asked {
            question: question.clone(),
        });
        questions.signals.set_own(Own::Asking, true);
        Asked {
            questions: questions.clone(),
            question,
            answer,
        }
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.questions.close(self.question.id);
    }
}

impl Questions {
    fn close(&self, id: u64) {
        self.open
            .borrow_mut()
            .retain(|(question, _)| question.id != id);
        let any_open = !self.open.borrow().is_empty();
        self.signals.set_own(Own::Asking, any_open);
    }

    /// Answers the question with this id, or else the only one that is open.
    pub(crate) fn answer(
        &self,
        id: Option<u64>,
        choice: &str,
        caller: &str,
    ) -> Result<(), Refusal> {
        let open = self.open.borrow().clone();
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
        self.memory.record(
            "answer",
            caller,
            Args::from(fields.map(|(key, text)| (key.into(), text.into()))),
        )?;
        answer.set(Some(index));
        self.close(question.id);
        Ok(())
    }
}
