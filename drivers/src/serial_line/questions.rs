//! Matches a line device's lines to the requests that they answer.
//!
//! A line carries no id. So as a rule only one request is out at a time, and one that was given up
//! on is waited out. What cannot wait, such as a safe value, is sent beside it, and a line that
//! could answer either of the two is believed for neither.

use std::time::Duration;

use uniflow_value::{Args, Fault};

use super::dialect::{Dialect, Exchange};
use crate::link::NEVER;
use crate::motion::device_fault;

/// What a request was sent for. Each number is an index in the [`Dialect`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Signals,
    Identify,
    ReadBack(usize),
    Write(usize),
    Task(usize),
}

pub(super) struct Question {
    id: u64,
    purpose: Purpose,
    /// What was sent with it and since, which a device may echo.
    echoes: Vec<String>,
    /// When its time is up.
    pub(super) due: Duration,
    /// Until when its answer may still come, even if nobody waits for it any more.
    pub(super) open_until: Duration,
    is_awaited: bool,
    is_answered: bool,
    pub(super) result: Option<Result<Args, Fault>>,
}

/// The requests that may still be answered, oldest first.
#[derive(Default)]
pub(super) struct Questions {
    list: Vec<Question>,
    last_id: u64,
}

/// The most echoes that one question looks out for.
const ECHO_LIMIT: usize = 64;

/// The start of a line, quoted and with its control characters escaped.
pub(super) fn quote(line: &str) -> String {
    format!("{:?}", line.chars().take(80).collect::<String>())
}

impl Purpose {
    pub(super) fn exchange(self, dialect: &Dialect) -> Option<&Exchange> {
        match self {
            Purpose::Signals => dialect.signals.as_ref(),
            Purpose::Identify => dialect.identify.as_ref(),
            Purpose::ReadBack(_) => None,
            Purpose::Write(index) => Some(&dialect.outputs[index].acknowledgement),
            Purpose::Task(index) => Some(&dialect.tasks[index]),
        }
    }

    fn is_poll(self) -> bool {
        matches!(self, Purpose::Signals | Purpose::ReadBack(_))
    }

    /// What `line` means as the answer, if it fits, and whether the pattern fits no other line.
    fn read(self, dialect: &Dialect, line: &str) -> Option<(Result<Args, Fault>, bool)> {
        if let Purpose::ReadBack(index) = self {
            let (_, answer) = dialect.outputs[index].read_back.as_ref()?;
            let value = answer.read(line)?;
            let is_literal = answer.of(&value).0.is_literal();
            return Some((Ok(Args::from([(String::new(), value)])), is_literal));
        }
        let exchange = self.exchange(dialect)?;
        if let Some(error) = exchange
            .errors
            .iter()
            .find(|error| error.read(line).is_some())
        {
            let fault = device_fault(format!("it answered {}", quote(line)));
            return Some((Err(fault), error.is_literal()));
        }
        let reply = exchange.reply.as_ref()?;
        Some((Ok(reply.read(line)?), reply.is_literal()))
    }
}

impl Questions {
    /// When no request can be answered any more.
    pub(super) fn free_at(&self) -> Duration {
        let ends = self.list.iter().map(Question::end);
        ends.max().unwrap_or_default()
    }

    /// Whether a task's answer may still come.
    pub(super) fn task_has_line(&self, now: Duration) -> bool {
        let mut open = self.list.iter().filter(|question| question.end() > now);
        open.any(|question| matches!(question.purpose, Purpose::Task(_)))
    }

    /// Notes that `request` is being sent, so that its echo answers nothing that is open.
    pub(super) fn sending(&mut self, now: Duration, request: Option<&str>) {
        self.list
            .retain(|question| question.is_awaited || question.end() > now);
        for question in self.list.iter_mut().filter(|q| q.echoes.len() < ECHO_LIMIT) {
            question.echoes.extend(request.map(String::from));
        }
    }

    /// Opens a question, and gives its id. `echo` is a line that is not its answer.
    pub(super) fn open(
        &mut self,
        purpose: Purpose,
        echo: Option<&str>,
        due: Duration,
        open_until: Duration,
    ) -> u64 {
        self.last_id += 1;
        self.list.push(Question {
            id: self.last_id,
            purpose,
            echoes: echo.map(String::from).into_iter().collect(),
            due,
            open_until,
            is_awaited: true,
            is_answered: false,
            result: None,
        });
        self.last_id
    }

    /// A question that is still awaited.
    pub(super) fn get(&mut self, id: u64) -> &mut Question {
        let question = self.list.iter_mut().find(|question| question.id == id);
        question.expect("a question is kept while it is awaited")
    }

    pub(super) fn stop_waiting(&mut self, id: u64) {
        self.get(id).is_awaited = false;
    }

    /// Gives `line` to the question that it answers. False if it is neither an answer nor an echo.
    pub(super) fn hear(&mut self, dialect: &Dialect, line: &str) -> bool {
        let mut is_echo = false;
        let mut fitting = Vec::new();
        for question in self
            .list
            .iter_mut()
            .filter(|question| !question.is_answered)
        {
            if question.echoes.iter().any(|echo| echo == line) {
                is_echo = true;
            } else if let Some((result, is_literal)) = question.purpose.read(dialect, line) {
                fitting.push((question, result, is_literal));
            }
        }
        // "OK" is the acknowledgement that was asked for, though `{code}` would fit it too.
        if fitting.iter().any(|(.., is_literal)| *is_literal) {
            fitting.retain(|(.., is_literal)| *is_literal);
        }
        let mut fitting = fitting.into_iter();
        let Some((oldest, mut result, _)) = fitting.next() else {
            return is_echo;
        };
        for (other, ..) in fitting {
            // If the line was this one's, waiting it out would take the next one's answer in turn.
            other.open_until = other.due;
            let message = format!("{} may have answered a later request", quote(line));
            result = match oldest.purpose.is_poll() {
                true => Ok(Args::new()),
                false => Err(device_fault(message)),
            };
        }
        oldest.is_answered = true;
        oldest.result = Some(result);
        true
    }

    /// A line came that fits nothing. To a poll that may be an answer with no value, like a scale's
    /// "overload". If it is not, the answer is still to come, and must not meet the next request.
    pub(super) fn hear_stray(&mut self) {
        for poll in self
            .list
            .iter_mut()
            .filter(|q| q.purpose.is_poll() && !q.is_answered)
        {
            poll.open_until = poll.due;
            poll.result = Some(Ok(Args::new()));
        }
    }
}

impl Question {
    fn end(&self) -> Duration {
        match (self.is_answered, self.is_awaited) {
            (true, _) => Duration::ZERO,
            (false, true) => NEVER,
            (false, false) => self.open_until,
        }
    }
}
