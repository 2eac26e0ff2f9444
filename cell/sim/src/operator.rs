//! The simulated operator, who sees the controller's questions, acts on the world and answers.

use std::time::Duration;

use uniflow_control::{CellHandle, Command, Question, Reply, Snapshot};
use uniflow_value::suggest;

use crate::model::Duty;

/// How often the operator looks whether a question is still open.
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Operator {
    open: Vec<Open>,
    look: Option<Reply<Snapshot>>,
    next_look: Duration,
    /// Whether a question stands that no duty fits.
    pub is_at_a_loss: bool,
}

struct Open {
    question: Question,
    since: Duration,
    /// Given again until the question has gone, since the cell may refuse it for a time.
    answer: Option<String>,
}

impl Operator {
    pub(crate) fn hear(&mut self, question: Question, now: Duration) {
        self.open.push(Open {
            question,
            since: now,
            answer: None,
        });
    }

    /// Gives the duty that is to be done now, if any. Its answer follows at the next look.
    pub(crate) fn attend<'a>(
        &mut self,
        cell: &CellHandle,
        now: Duration,
        duties: impl Iterator<Item = &'a Duty> + Clone,
    ) -> Result<Option<&'a Duty>, String> {
        if self.look.is_none() && !self.open.is_empty() && now >= self.next_look {
            (self.look, self.next_look) = (Some(cell.snapshot()), now + LOOK_EVERY);
        }
        let Some(seen) = self.look.as_ref().and_then(Reply::try_take) else {
            return Ok(None);
        };
        self.look = None;
        let Ok(Snapshot { questions, .. }) = seen else {
            return Ok(None);
        };
        // One that was asked after this look began is not in it.
        let looked = self.next_look - LOOK_EVERY;
        self.open.retain(|open| {
            open.since > looked || questions.iter().any(|it| it.id == open.question.id)
        });
        self.is_at_a_loss = false;
        for open in &mut self.open {
            let Question {
                id,
                message,
                choices,
                ..
            } = &open.question;
            if let Some(choice) = open.answer.clone() {
                let question = Some(*id);
                cell.command(Command::Answer { choice, question });
                continue;
            }
            let duty = duties.clone().find(|duty| message.contains(&duty.asked));
            self.is_at_a_loss |= duty.is_none();
            if let Some(duty) = duty.filter(|duty| now >= open.since + duty.act.when.after) {
                let answer = open.answer.insert(duty.answer.clone());
                if !choices.iter().any(|choice| **choice == *answer) {
                    let hint = suggest(answer, choices.iter().map(|choice| &**choice));
                    return Err(format!("`{answer}` does not answer {message:?}; {hint}"));
                }
                return Ok(Some(duty));
            }
        }
        Ok(None)
    }
}
