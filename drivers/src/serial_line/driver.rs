//! Matches a line device's lines to the requests that they answer.
//!
//! A line carries no id. So only one request is out at a time, a line that began before a request
//! is not its answer, and a request that was given up on is waited out before the next is sent.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use uniflow_value::{Args, Fault, TimeSpan, code};

use super::dialect::{Dialect, Exchange};
use crate::lines::Lines;
use crate::motion::device_fault;
use crate::{Driver, Serial};

/// Long enough to notice a line that the device was sending as the port opened.
const SETTLE: Duration = Duration::from_millis(100);

/// The driver of a line device.
pub struct SerialLine {
    dialect: Dialect,
    lines: RefCell<Lines>,
    /// The latest request, until it is answered.
    question: RefCell<Option<Question>>,
    answer: RefCell<Option<Result<Args, Fault>>>,
    /// A task has the line, or is waiting for it.
    task_runs: Cell<bool>,
    /// A scan is waiting for its answer.
    polling: Cell<bool>,
    /// The newest signals from a device that sends them unasked.
    unasked: RefCell<Option<Args>>,
    /// The newest line that fitted nothing, for a message.
    stray: RefCell<Option<String>>,
}

struct Question {
    /// The task that asked. `None` is the scan.
    task: Option<usize>,
    request: Option<String>,
    /// When its time is up.
    due: Duration,
    /// Until when its answer may still come, even if nobody waits for it any more.
    open_until: Duration,
}

/// Keeps a flag set until it is dropped.
struct Raised<'a>(&'a Cell<bool>);

impl<'a> Raised<'a> {
    fn new(flag: &'a Cell<bool>) -> Self {
        flag.set(true);
        Raised(flag)
    }
}

impl Drop for Raised<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

/// The start of a line, quoted and with its control characters escaped.
fn quote(line: &str) -> String {
    format!("{:?}", line.chars().take(80).collect::<String>())
}

impl SerialLine {
    pub(super) fn new(dialect: Dialect) -> Self {
        SerialLine {
            lines: RefCell::new(Lines::new(dialect.terminator.as_bytes())),
            dialect,
            question: RefCell::default(),
            answer: RefCell::default(),
            task_runs: Cell::default(),
            polling: Cell::default(),
            unasked: RefCell::default(),
            stray: RefCell::default(),
        }
    }

    fn exchange(&self, task: Option<usize>) -> Option<&Exchange> {
        match task {
            Some(index) => Some(&self.dialect.tasks[index]),
            None => self.dialect.signals.as_ref(),
        }
    }

    fn hear(&self, bytes: &[u8]) {
        let Ok(line) = str::from_utf8(bytes) else {
            self.stray.replace(Some(bytes.escape_ascii().to_string()));
            return;
        };
        let line = line.trim_matches(['\r', '\n']);
        let mut question = self.question.borrow_mut();
        let echo = |question: &Question| {
            question.request.as_deref() == Some(line)
                && (self.exchange(question.task).and_then(|e| e.reply.as_ref()))
                    .is_some_and(|reply| reply.fields().next().is_some())
        };
        if line.is_empty() || question.as_ref().is_some_and(echo) {
            return;
        }
        let streamed = self
            .dialect
            .signals
            .as_ref()
            .filter(|s| s.request.is_none());
        let values = streamed.and_then(|signals| signals.reply.as_ref()?.read(line));
        let answer = question.as_ref().and_then(|question| {
            let exchange = self.exchange(question.task)?;
            let refused = exchange
                .errors
                .iter()
                .any(|error| error.read(line).is_some());
            match exchange.reply.as_ref()?.read(line) {
                _ if refused => Some(Err(device_fault(format!("it answered {}", quote(line))))),
                values => values.map(Ok),
            }
        });
        if values.is_none() && answer.is_none() {
            self.stray.replace(Some(line.into()));
            // To a poll this may be an answer with no value, like a scale's "overload". If it is
            // not, the answer is still to come, and must not meet the next request.
            if let Some(poll) = question.as_mut().filter(|q| q.task.is_none()) {
                poll.open_until = poll.due;
                self.answer.replace(Some(Ok(Args::new())));
            }
        }
        if values.is_some() {
            self.unasked.replace(values);
        }
        if answer.is_some() {
            *question = None;
            self.answer.replace(answer);
        }
    }

    /// Waits until no earlier request can still be answered.
    async fn line_free(&self, bus: &Serial) {
        let open_until = self.question.borrow().as_ref().map(|q| q.open_until);
        let left = open_until.unwrap_or_default().saturating_sub(bus.now());
        let answered = bus.until(|| self.question.borrow().is_none());
        bus.within(left, answered).await;
    }

    async fn ask(&self, bus: &Serial, task: Option<usize>, args: &Args) -> Result<Args, Fault> {
        let Some(exchange) = self.exchange(task) else {
            return Ok(Args::new());
        };
        let write = |pattern| self.dialect.request(pattern, args);
        let request = exchange.request.as_ref().map(write).transpose()?;
        self.line_free(bus).await;
        self.lines.borrow_mut().spoil();
        self.answer.take();
        self.stray.take();
        let timeout = exchange.timeout.unwrap_or(bus.timeout());
        let mut open_until = Duration::ZERO;
        if let Some(request) = &request {
            bus.send(request.as_bytes());
            bus.send(self.dialect.request_terminator.as_bytes());
            open_until = bus.now() + timeout + bus.timeout();
        }
        if task.is_some() {
            bus.started();
        }
        self.question
            .replace(exchange.reply.as_ref().map(|_| Question {
                task,
                request,
                due: bus.now() + timeout,
                open_until,
            }));
        if exchange.reply.is_none() {
            return Ok(Args::new());
        }
        let answered = bus.until(|| self.answer.borrow().is_some());
        bus.within(timeout, answered).await;
        (self.answer.take()).unwrap_or_else(|| Err(self.silence(timeout)))
    }

    fn silence(&self, timeout: Duration) -> Fault {
        let message = match self.stray.take() {
            Some(line) => format!(
                "no line fitted the reply pattern within {timeout:?}; the last was {}",
                quote(&line)
            ),
            None => format!(
                "no line came within {timeout:?}; check the cable, the baud rate and `terminator`"
            ),
        };
        Fault::new(code::TIMEOUT, message)
    }

    /// The signals' values, which are none if the device is busy or sends something else.
    async fn sample(&self, bus: &Serial, signals: &Exchange) -> Result<Args, Fault> {
        if signals.request.is_none() {
            self.unasked.take();
            let came = bus.until(|| self.unasked.borrow().is_some());
            bus.within(bus.timeout(), came).await;
            return match self.unasked.take() {
                Some(values) => Ok(values),
                None if self.stray.take().is_some() => Ok(Args::new()),
                None => Err(self.silence(bus.timeout())),
            };
        }
        let turn = async {
            self.line_free(bus).await;
            bus.until(|| !self.task_runs.get() && self.is_free(bus))
                .await;
        };
        if bus.within(bus.timeout(), turn).await.is_none() {
            return Ok(Args::new());
        }
        let _polling = Raised::new(&self.polling);
        self.ask(bus, None, &Args::new()).await
    }

    /// Reports every signal. One that `values` lacks is stale.
    fn report(&self, bus: &Serial, values: &Args) {
        let replies = self
            .dialect
            .signals
            .iter()
            .flat_map(|signals| &signals.reply);
        for (index, (name, _)) in replies.flat_map(|reply| reply.fields()).enumerate() {
            match values.get(name) {
                Some(value) => bus.report(index, value.clone()),
                None => bus.report_stale(index),
            }
        }
    }

    fn is_free(&self, bus: &Serial) -> bool {
        (self.question.borrow().as_ref()).is_none_or(|question| question.open_until <= bus.now())
    }
}

impl Driver for SerialLine {
    type Bus = Serial;

    async fn connect(&self, bus: &Serial) -> Result<(), Fault> {
        // The tail of "123.4" is a number too.
        bus.sleep(SETTLE).await;
        self.lines.borrow_mut().spoil();
        Ok(())
    }

    async fn scan(&self, bus: &Serial) -> Result<(), Fault> {
        let Some(signals) = &self.dialect.signals else {
            return Ok(());
        };
        let values = self.sample(bus, signals).await;
        self.report(bus, values.as_ref().unwrap_or(&Args::new()));
        values.map(drop)
    }

    async fn task(&self, bus: &Serial, name: &str, args: &Args) -> Result<Args, Fault> {
        let Some(index) = self.dialect.tasks.get_index_of(name) else {
            return Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`")));
        };
        let runs = Raised::new(&self.task_runs);
        bus.until(|| !self.polling.get()).await;
        let results = self.ask(bus, Some(index), args).await?;
        drop(runs);
        // A request such as a tare changes the signals, and the next step must see that.
        if self.dialect.signals.is_some() && self.dialect.tasks[index].request.is_some() {
            // The answer stands even if no new sample comes.
            if bus.within(bus.timeout(), bus.scanned_now()).await.is_none() {
                self.report(bus, &Args::new());
            }
        }
        Ok(results)
    }

    /// Every wait of a task has a limit of its own, and a message that says more.
    fn deadline(&self, _: &str, _: &Args) -> Duration {
        TimeSpan::MAX
    }

    fn received(&self, _: &Serial, bytes: &[u8]) {
        self.lines.borrow_mut().feed(bytes, |line| self.hear(line));
    }

    fn lost(&self) {
        self.lines.borrow_mut().clear();
    }
}
