//! Takes turns on a line device's one line: for its scans, its tasks and its outputs.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use uniflow_value::{Args, Fault, TimeSpan, Value, code};

use super::dialect::{Dialect, Exchange};
use super::questions::{Purpose, Questions, quote};
use crate::lines::Lines;
use crate::link::TRIES;
use crate::{Driver, Effect, OnHold, Serial};

/// Long enough to notice a line that the device was sending as the port opened.
const SETTLE: Duration = Duration::from_millis(100);

/// How long a device may go unheard before it is asked again who it is.
const QUIET: Duration = Duration::from_secs(1);

/// The driver of a line device.
pub struct SerialLine {
    dialect: Dialect,
    lines: RefCell<Lines>,
    /// When the device last sent anything.
    last_byte: Cell<Duration>,
    questions: RefCell<Questions>,
    /// How many tasks and writes are waiting for the line. A scan lets them go first.
    waiting: Cell<usize>,
    /// The running task is held, and its time stands still.
    held: Cell<bool>,
    /// The newest signals from a device that sends them unasked.
    unasked: RefCell<Option<Args>>,
    /// The newest line that fitted nothing, for a message.
    stray: RefCell<Option<String>>,
    /// An output has been written since the signals were last asked for.
    has_written: Cell<bool>,
    /// For each output that reads back, what it was sent since it was last asked.
    unread: RefCell<Vec<Option<Value>>>,
    /// When each output was last reported.
    reported_at: Vec<Cell<Duration>>,
    /// The outputs that cannot be read back, and have not been set since the connection.
    unknown: RefCell<Vec<usize>>,
    /// How many writes in a row it has met with silence.
    unanswered: Cell<u8>,
    /// When it last answered. `None` until it has said who it is.
    identified: Cell<Option<Duration>>,
}

/// Runs a closure when it is dropped, which a task that is stopped does too.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl SerialLine {
    pub(super) fn new(dialect: Dialect) -> Self {
        SerialLine {
            lines: RefCell::new(Lines::with_limit(
                dialect.terminator.as_bytes(),
                dialect.longest_line(),
            )),
            last_byte: Cell::default(),
            unread: vec![None; dialect.outputs.len()].into(),
            reported_at: vec![Cell::default(); dialect.outputs.len()],
            dialect,
            questions: RefCell::default(),
            waiting: Cell::default(),
            held: Cell::default(),
            unasked: RefCell::default(),
            stray: RefCell::default(),
            has_written: Cell::default(),
            unknown: RefCell::default(),
            unanswered: Cell::default(),
            identified: Cell::default(),
        }
    }

    fn hear(&self, now: Duration, bytes: &[u8]) {
        let Ok(line) = str::from_utf8(bytes) else {
            self.stray.replace(Some(bytes.escape_ascii().to_string()));
            return;
        };
        let line = line.trim_matches(['\r', '\n']);
        if line.is_empty() {
            return;
        }
        let streamed = self
            .dialect
            .signals
            .as_ref()
            .filter(|s| s.request.is_none());
        let values = streamed.and_then(|signals| signals.reply.as_ref()?.read(line));
        let mut questions = self.questions.borrow_mut();
        if !questions.hear(&self.dialect, line) && values.is_none() {
            self.stray.replace(Some(line.into()));
            return questions.hear_stray();
        }
        self.identified.set(self.identified.get().map(|_| now));
        if values.is_some() {
            self.unasked.replace(values);
        }
    }

    /// Ends a line that has no terminator, once the device has been silent for long enough.
    /// Everything that waits for a line calls this, since no byte comes to say so.
    fn end_by_silence(&self, bus: &Serial) {
        let mut lines = self.lines.borrow_mut();
        match self
            .dialect
            .end_after
            .map(|silence| self.last_byte.get() + silence)
        {
            Some(end) if lines.has_begun() && bus.now() < end => bus.wake_at(end),
            Some(_) if lines.has_begun() => {
                lines.end(|line| self.hear(bus.now(), line));
                // It may be what another wait is for.
                bus.wake_at(bus.now());
            }
            _ => {}
        }
    }

    /// Whether no earlier request can still be answered.
    fn is_free(&self, bus: &Serial) -> bool {
        self.end_by_silence(bus);
        let free_at = self.questions.borrow().free_at();
        if free_at > bus.now() {
            bus.wake_at(free_at);
        }
        free_at <= bus.now()
    }

    fn task_has_line(&self, bus: &Serial) -> bool {
        self.questions.borrow().task_has_line(bus.now())
    }

    /// Waits until `may_send`, ahead of the scans.
    async fn queue(&self, bus: &Serial, may_send: impl FnMut() -> bool) {
        self.waiting.set(self.waiting.get() + 1);
        let _waiting = OnDrop(|| self.waiting.set(self.waiting.get() - 1));
        bus.until(may_send).await;
    }

    /// Waits for a scan's turn, for at most `timeout` or until `gives_up`. Gives whether it came.
    async fn scan_turn(&self, bus: &Serial, gives_up: impl Fn() -> bool) -> bool {
        let has_turn = || self.is_free(bus) && self.waiting.get() == 0;
        bus.within(bus.timeout(), bus.until(|| has_turn() || gives_up()))
            .await;
        has_turn()
    }

    /// Sends `request` now, if there is one, and waits for the answer, if there is to be one.
    async fn ask(
        &self,
        bus: &Serial,
        purpose: Purpose,
        request: Option<&str>,
    ) -> Result<Args, Fault> {
        // A line that has begun is not the answer, unless it is that of an earlier request.
        if self.is_free(bus) {
            let mut lines = self.lines.borrow_mut();
            // What has had no end for so long is noise, and no line is going to follow from it.
            match bus.now() > self.last_byte.get() + bus.timeout() {
                true => lines.clear(),
                false => lines.spoil(),
            }
            lines.overflowed = false;
            self.stray.take();
        }
        self.questions.borrow_mut().sending(bus.now(), request);
        if let Some(request) = request {
            bus.send(request.as_bytes());
            bus.send(self.dialect.request_terminator.as_bytes());
        }
        let exchange = purpose.exchange(&self.dialect);
        let reply = exchange.map(|exchange| exchange.reply.as_ref());
        // The answer may well be a copy of the request, but not if it is to hold a value.
        let echo = match reply {
            Some(None) => return Ok(Args::new()),
            Some(Some(reply))
                if reply.fields().next().is_none() && purpose != Purpose::Identify =>
            {
                None
            }
            _ => request,
        };
        let timeout = exchange
            .and_then(|exchange| exchange.timeout)
            .unwrap_or(bus.timeout());
        let due = bus.now() + timeout;
        let open_until = request.map_or(Duration::ZERO, |_| due + bus.timeout());
        let id = self
            .questions
            .borrow_mut()
            .open(purpose, echo, due, open_until);
        let _awaited = OnDrop(|| {
            self.questions.borrow_mut().stop_waiting(id);
            // Whoever waits for the line must look again.
            bus.wake_at(bus.now());
        });
        self.answer(bus, id, matches!(purpose, Purpose::Task(_)))
            .await;
        let result = self.questions.borrow_mut().get(id).result.take();
        result.unwrap_or_else(|| Err(self.silence(timeout)))
    }

    /// Waits until a question has a result or its time is up. A task's time does not run in a hold.
    async fn answer(&self, bus: &Serial, id: u64, is_task: bool) {
        let has_result = || {
            self.end_by_silence(bus);
            self.questions.borrow_mut().get(id).result.is_some()
        };
        let is_held = || is_task && self.held.get();
        loop {
            let left = self
                .questions
                .borrow_mut()
                .get(id)
                .due
                .saturating_sub(bus.now());
            bus.within(left, bus.until(|| has_result() || is_held()))
                .await;
            if has_result() || !is_held() {
                return;
            }
            let since = bus.now();
            bus.until(|| has_result() || !is_held()).await;
            let mut questions = self.questions.borrow_mut();
            let question = questions.get(id);
            question.due += bus.now() - since;
            question.open_until += bus.now() - since;
        }
    }

    fn silence(&self, timeout: Duration) -> Fault {
        let mut lines = self.lines.borrow_mut();
        let message = match self.stray.take() {
            _ if std::mem::take(&mut lines.overflowed) => format!(
                "a line was longer than {} bytes; check `terminator`, and read many numbers as a list, such as {{wave:floats}}",
                self.dialect.longest_line()
            ),
            None if lines.has_begun() => format!(
                "a line began, and had not ended within {timeout:?}; check `terminator`, or give `end_after` if it has none"
            ),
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

    async fn poll(
        &self,
        bus: &Serial,
        purpose: Purpose,
        exchange: &Exchange,
    ) -> Result<Args, Fault> {
        let request = exchange
            .request
            .as_ref()
            .map(|line| line.write(&Args::new()));
        self.ask(bus, purpose, request.as_deref()).await
    }

    /// Asks who it is: on connecting, and whenever it has been quiet for a while.
    async fn identify(&self, bus: &Serial) -> Result<(), Fault> {
        let Some(identify) = &self.dialect.identify else {
            return Ok(());
        };
        match self.identified.get() {
            None => bus.until(|| self.is_free(bus)).await,
            Some(time) if bus.now() < time + QUIET => return Ok(()),
            Some(_) if self.scan_turn(bus, || self.task_has_line(bus)).await => {}
            Some(_) => return Ok(()),
        }
        let asked = self.poll(bus, Purpose::Identify, identify).await;
        asked.map_err(|fault| {
            Fault::new(fault.code, format!("asked who it is, {}", fault.message))
        })?;
        self.identified.set(Some(bus.now()));
        Ok(())
    }

    /// Sends the safe value of each output of which nobody knows whether it is on.
    async fn make_known(&self, bus: &Serial) -> Result<(), Fault> {
        let mut result = Ok(());
        let unknown = self.unknown.borrow().clone();
        for index in unknown {
            bus.until(|| self.is_free(bus)).await;
            let safe = self.dialect.outputs[index].spec.safe.as_ref();
            if let Some(safe) = safe.filter(|_| self.unknown.borrow().contains(&index)) {
                result = result.and(self.set(bus, index, safe).await);
            }
        }
        result
    }

    /// The signals' values, which are none if the device is busy or sends something else.
    async fn sample(&self, bus: &Serial, signals: &Exchange) -> Result<Args, Fault> {
        if signals.request.is_none() {
            self.unasked.take();
            let came = bus.until(|| {
                self.end_by_silence(bus);
                self.unasked.borrow().is_some()
            });
            bus.within(bus.timeout(), came).await;
            return match self.unasked.take() {
                Some(values) => Ok(values),
                None if self.stray.take().is_some() => Ok(Args::new()),
                None => Err(self.silence(bus.timeout())),
            };
        }
        // A write ends with the next scan, which therefore does not wait for a task's answer.
        let gives_up = || self.has_written.get() && self.task_has_line(bus);
        if !self.scan_turn(bus, gives_up).await {
            return Ok(Args::new());
        }
        self.has_written.set(false);
        self.poll(bus, Purpose::Signals, signals).await
    }

    /// Reports every input. One that `values` lacks is stale.
    fn report_inputs(&self, bus: &Serial, values: &Args) {
        for (index, (name, _)) in self.dialect.inputs().enumerate() {
            match values.get(name) {
                Some(value) => bus.report(index, value.clone()),
                None => bus.report_stale(index),
            }
        }
    }

    fn report_output(&self, bus: &Serial, index: usize, value: Option<Value>) {
        let signal = self.dialect.inputs().count() + index;
        self.reported_at[index].set(bus.now());
        match value {
            Some(value) => bus.report(signal, value),
            None => bus.report_stale(signal),
        }
    }

    /// The outputs that can be read back, each with its query.
    fn queries(&self) -> impl Iterator<Item = (usize, &str)> {
        let outputs = self.dialect.outputs.iter().enumerate();
        outputs.filter_map(|(index, output)| Some((index, output.read_back.as_ref()?.0.as_str())))
    }

    async fn read_back(&self, bus: &Serial, index: usize, query: &str) -> Result<(), Fault> {
        let value = if self.scan_turn(bus, || self.task_has_line(bus)).await {
            self.unread.borrow_mut()[index] = None;
            let answer = self.ask(bus, Purpose::ReadBack(index), Some(query)).await?;
            answer.into_values().next()
        } else if self.task_has_line(bus) {
            // The answer could not be told from the task's, so the last value read or sent stands,
            // for as long as a polled signal would.
            let sent = self.unread.borrow_mut()[index].take();
            if sent.is_none() && bus.now() < self.reported_at[index].get() + bus.timeout() {
                return Ok(());
            }
            sent
        } else {
            None
        };
        self.report_output(bus, index, value);
        Ok(())
    }

    async fn sample_all(&self, bus: &Serial) -> Result<(), Fault> {
        // A safe value that is being repeated leaves the scans no turn to find that out.
        if self.unanswered.get() >= TRIES {
            return Err(self.silence(bus.timeout()));
        }
        self.identify(bus).await?;
        self.make_known(bus).await?;
        if let Some(signals) = &self.dialect.signals {
            let values = self.sample(bus, signals).await?;
            self.report_inputs(bus, &values);
        }
        for (index, query) in self.queries() {
            self.read_back(bus, index, query).await?;
        }
        Ok(())
    }

    /// Sends an output's value now.
    async fn set(&self, bus: &Serial, index: usize, value: &Value) -> Result<(), Fault> {
        let output = &self.dialect.outputs[index];
        let request = self.dialect.setting(output, value)?;
        let began = bus.now();
        let result = self.ask(bus, Purpose::Write(index), Some(&request)).await;
        let Err(mut fault) = result else {
            self.note_sent(bus, index, value.clone());
            return Ok(());
        };
        if self.last_byte.get() < began && !self.task_has_line(bus) {
            self.unanswered.set(self.unanswered.get().saturating_add(1));
        }
        fault.message = format!(
            "{} was sent for `{}`, and {}",
            quote(&request),
            output.name,
            fault.message
        );
        // Even a refusal may have been another request's.
        if output.read_back.is_none() {
            self.report_output(bus, index, None);
        }
        Err(fault)
    }

    fn note_sent(&self, bus: &Serial, index: usize, value: Value) {
        self.has_written.set(true);
        self.unknown.borrow_mut().retain(|other| *other != index);
        match self.dialect.outputs[index].read_back {
            Some(_) => self.unread.borrow_mut()[index] = Some(value),
            None => self.report_output(bus, index, Some(value)),
        }
    }
}

impl Driver for SerialLine {
    type Bus = Serial;

    async fn connect(&self, bus: &Serial) -> Result<(), Fault> {
        let outputs = self.dialect.outputs.iter().enumerate();
        let unknown = outputs.filter(|(_, output)| {
            output.read_back.is_none() && output.spec.safe.is_some() && !bus.is_probing()
        });
        self.unknown
            .replace(unknown.map(|(index, _)| index).collect());
        // The tail of "123.4" is a number too.
        bus.sleep(SETTLE).await;
        self.lines.borrow_mut().spoil();
        Ok(())
    }

    async fn scan(&self, bus: &Serial) -> Result<(), Fault> {
        let result = self.sample_all(bus).await;
        if result.is_err() {
            self.report_inputs(bus, &Args::new());
            self.queries()
                .for_each(|(index, _)| self.report_output(bus, index, None));
        }
        result
    }

    async fn task(&self, bus: &Serial, name: &str, args: &Args) -> Result<Args, Fault> {
        let Some((index, _, task)) = self.dialect.tasks.get_full(name) else {
            return Err(Fault::new(code::UNKNOWN_TASK, format!("no task `{name}`")));
        };
        let write = |pattern| self.dialect.request(pattern, args);
        let request = task.request.as_ref().map(write).transpose()?;
        self.held.set(false);
        self.queue(bus, || {
            task.stops || (self.is_free(bus) && !self.held.get())
        })
        .await;
        bus.started();
        if let Some((output, value)) = request.as_ref().and_then(|line| self.dialect.set_by(line)) {
            self.note_sent(bus, output, value);
        }
        let results = self
            .ask(bus, Purpose::Task(index), request.as_deref())
            .await?;
        // A request such as a tare changes the signals, and the next step must see that.
        let is_sampled = self.dialect.signals.is_some() || self.queries().next().is_some();
        // The answer stands even if no new sample comes.
        if is_sampled
            && request.is_some()
            && bus.within(bus.timeout(), bus.scanned_now()).await.is_none()
        {
            self.report_inputs(bus, &Args::new());
        }
        Ok(results)
    }

    /// Every wait of a task has a limit of its own, and a message that says more.
    fn deadline(&self, _: &str, _: &Args) -> Duration {
        TimeSpan::MAX
    }

    async fn write(&self, bus: &Serial, signal: usize, value: &Value) -> Result<(), Fault> {
        let index = signal - self.dialect.inputs().count();
        // A safe value waits for nothing. Any other lets a short exchange end first, since some
        // instruments drop a query when a command follows it.
        if self.dialect.outputs[index].spec.safe.as_ref() != Some(value) {
            let turn = self.queue(bus, || self.is_free(bus) || self.held.get());
            bus.within(bus.timeout(), turn).await;
        }
        self.set(bus, index, value).await
    }

    fn on_hold(&self, name: &str, effect: Effect) -> OnHold {
        match self.dialect.tasks.get(name).map(|task| &task.request) {
            _ if effect == Effect::Stops => OnHold::Finish,
            // What a listener hears in the hold is not what it was started for.
            Some(None) => OnHold::Restart,
            // A request may have started something, so it is never sent again.
            _ => OnHold::Pause,
        }
    }

    async fn pause(&self, _: &Serial) -> Result<(), Fault> {
        self.held.set(true);
        Ok(())
    }

    async fn resume(&self, _: &Serial) -> Result<(), Fault> {
        self.held.set(false);
        Ok(())
    }

    async fn stop(&self, _: &Serial) -> Result<(), Fault> {
        self.held.set(false);
        Ok(())
    }

    fn received(&self, bus: &Serial, bytes: &[u8]) {
        self.end_by_silence(bus);
        self.last_byte.set(bus.now());
        self.unanswered.set(0);
        self.lines
            .borrow_mut()
            .feed(bytes, |line| self.hear(bus.now(), line));
    }

    fn lost(&self) {
        self.lines.borrow_mut().clear();
        self.unread.borrow_mut().fill(None);
        self.identified.set(None);
        self.unanswered.set(0);
    }
}
