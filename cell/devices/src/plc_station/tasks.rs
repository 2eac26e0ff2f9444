//! A station's tasks. `reset` is the second half of `run`.
//!
//! ```text
//! run:    await_ready → write_args → start → work → read_results → lower_start ─┐
//! reset:  clear_start → await_rest ─────────────────────────────────────────────┤
//!                                     finish ← await_idle ← acknowledge ←───────┘
//! ```

use std::rc::Rc;

use uniflow::no_cleanup;
use uniflow::prelude::*;
use uniflow_control::Expected;
use uniflow_value::{Args, Fault, Value, code};

use super::station::{Station, View};
use crate::signals::{Writer, failed, name, once_written};

type Flow = Rc<Station>;

pub(super) struct Handshake {
    /// `None` for a reset.
    args: Option<Args>,
    writer: Writer,
    /// `start` or `acknowledge` may be on.
    has_signalled: bool,
    /// The PLC may be working for this run.
    is_under_way: bool,
    /// The link was lost during the cycle.
    was_blind: bool,
    /// How the arguments read back once they were written.
    args_read_back: Vec<Option<Value>>,
    /// It is in the step `start`.
    is_starting: bool,
    /// It was held after it began to write them, which may have been before they were read back.
    was_held: bool,
    /// The PLC has finished its cycle, and the results are read.
    has_worked: bool,
    /// The change of `done` that the step is waiting for.
    change: Option<Expected>,
}

/// The view, unless it is stale or shows an error.
fn sound(cx: &Cx<Flow>) -> Result<View, Fault> {
    let mut view = cx.flow.view(cx)?;
    view.error.take().map_or(Ok(view), Err)
}

/// The view, if no earlier cycle is in the way of a new one.
fn idle(cx: &Cx<Flow>) -> Result<View, Fault> {
    let view = sound(cx)?;
    match view.leftover() {
        Some(what) => Err(trouble(
            cx,
            code::NOT_READY,
            &format!("{what}; see to its part, then run `reset`"),
        )),
        None => Ok(view),
    }
}

fn read_back_args(cx: &Cx<Flow>) -> Vec<Option<Value>> {
    let Station { cell, config, .. } = &**cx.flow;
    config
        .args
        .values()
        .map(|arg| cell.read_back(&arg.to))
        .collect()
}

fn trouble(cx: &Cx<Flow>, code: &'static str, what: &str) -> Fault {
    Fault::new(code, format!("`{}` {what}", cx.flow.cell.name()))
}

/// Waits, and after `limit` fails because the station `what`.
fn within(limit: Duration, what: &'static str) -> Step<Handshake> {
    let give_up = move |_: &mut Handshake, cx: &mut Cx<Flow>| {
        let Station { cell, config, .. } = &**cx.flow;
        let inputs = [
            &config.ready,
            &config.busy,
            &config.error,
            &config.error_code,
        ];
        let inputs = [&config.done]
            .into_iter()
            .chain(inputs.into_iter().flatten());
        let readings = Vec::from_iter(inputs.map(|input| cell.explain(input))).join(", ");
        failed(trouble(
            cx,
            code::TIMEOUT,
            &format!("{what} within {limit:?}: {readings}"),
        ))
    };
    wait().timeout(limit, give_up).named("give_up")
}

impl Handshake {
    pub(super) fn new(args: Option<Args>) -> Self {
        Handshake {
            args,
            writer: Writer::default(),
            has_signalled: false,
            is_under_way: false,
            was_blind: false,
            args_read_back: Vec::new(),
            was_held: false,
            is_starting: false,
            has_worked: false,
            change: None,
        }
    }

    fn await_ready(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        match idle(cx) {
            Err(fault) => failed(fault),
            Ok(view) if view.ready => next(Self::write_args),
            Ok(_) => within(cx.flow.config.handshake_timeout(), "was not ready"),
        }
    }

    fn write_args(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        self.was_held &= !cx.is_first_tick();
        let values = self
            .args
            .iter()
            .flatten()
            .map(|(name, value)| (&config.args[name].to, value.clone()));
        once_written(self.writer.set(cell, cx, values), || {
            self.args_read_back = read_back_args(cx);
            next(Self::start)
        })
    }

    fn start(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        if cx.is_first_tick() {
            match idle(cx) {
                Err(fault) => return failed(fault),
                // The PLC may have restarted during a hold or at a breakpoint.
                Ok(view)
                    if !view.ready
                        || self.was_held
                        || self.args_read_back != read_back_args(cx) =>
                {
                    return next(Self::await_ready);
                }
                Ok(_) => {}
            }
        }
        let written = self.writer.switch(cell, cx, [&config.start], true);
        let was_refused = cx.is_first_tick() && matches!(written, Some(Err(_)));
        self.is_starting = written.is_none();
        self.has_signalled = !was_refused;
        self.is_under_way = !was_refused;
        match written {
            // The hold took it back.
            Some(Err(fault)) if self.was_held && fault.code == code::STOPPED => {
                self.is_under_way = false;
                next(Self::await_ready)
            }
            Some(Err(fault)) if fault.code == code::TIMEOUT => next(Self::find_out),
            written => once_written(written, || next(Self::work)),
        }
    }

    /// The start got no reply and reads back as off: it was lost, or the PLC took it and cleared it.
    fn find_out(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        match sound(cx) {
            Err(fault) => failed(fault),
            Ok(view) if view.start || view.busy || view.done => next(Self::work),
            Ok(_) => within(
                cx.flow.config.handshake_timeout(),
                "did not answer the start, which was not sent again, and showed no sign of it",
            ),
        }
    }

    fn expect_change(&mut self, cx: &Cx<Flow>, kind: &str) {
        if cx.is_first_tick() {
            self.change = Some(cx.flow.cell.expect(&cx.flow.config.done, kind));
        }
    }

    fn after_change(&mut self, step: Step<Self>) -> Step<Self> {
        self.change.iter_mut().for_each(Expected::came);
        step
    }

    fn work(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        self.expect_change(cx, "work");
        match cx.flow.view(cx) {
            // The PLC goes on without the link, and keeps `done` for when that is back.
            Err(_) => self.was_blind = true,
            Ok(View {
                error: Some(error), ..
            }) => return failed(error),
            Ok(view) if self.was_blind && !view.start => {
                let start = name(&cx.flow.cell, &cx.flow.config.start);
                let what =
                    format!("may have restarted: `{start}` is off after a time out of sight");
                return failed(trouble(cx, code::DEVICE_FAULT, &what));
            }
            Ok(view) if view.done => return self.after_change(next(Self::read_results)),
            Ok(_) => self.was_blind = false,
        }
        within(cx.flow.config.timeout.0, "was not done")
    }

    /// A scan may read the results first and `done` later, with the cycle's end between the two.
    /// Writing `acknowledge` as it stands changes nothing, and ends only after a whole new scan.
    fn read_results(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        let read = || {
            if !sound(cx)?.done {
                return Err(trouble(
                    cx,
                    code::DEVICE_FAULT,
                    "took `done` back before its results were read",
                ));
            }
            let results = config.results.iter();
            results
                .map(|(name, result)| Ok((name.clone(), cell.read(&result.from)?)))
                .collect()
        };
        once_written(
            self.writer.switch(cell, cx, [&config.acknowledge], false),
            || match read() {
                Ok(results) => {
                    cell.set_results(cx, results);
                    (self.is_under_way, self.has_worked) = (false, true);
                    next(Self::lower_start)
                }
                Err(fault) => failed(fault),
            },
        )
    }

    /// A PLC that is acknowledged while `start` is on may begin another cycle.
    fn lower_start(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        once_written(self.writer.switch(cell, cx, [&config.start], false), || {
            next(Self::acknowledge)
        })
    }

    fn clear_start(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        let written = self
            .writer
            .switch(cell, cx, [&config.start, &config.acknowledge], false);
        once_written(written, || next(Self::await_rest))
    }

    fn await_rest(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let config = &cx.flow.config;
        match cx.flow.view(cx) {
            Err(fault) => failed(fault),
            Ok(view) if view.done || view.error.is_some() => next(Self::acknowledge),
            Ok(view) if view.busy => within(
                config.timeout.0 + config.handshake_timeout(),
                "did not end its cycle",
            ),
            Ok(_) => done(),
        }
    }

    fn acknowledge(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        self.has_signalled = true;
        match self.writer.switch(cell, cx, [&config.acknowledge], true) {
            // As with the start, the PLC's answer tells whether it arrived.
            Some(Err(fault)) if fault.code == code::TIMEOUT => next(Self::await_idle),
            written => once_written(written, || next(Self::await_idle)),
        }
    }

    fn await_idle(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        self.expect_change(cx, "clear");
        // An error that comes after the results is not this cycle's.
        let has_cleared = |view: &View| !view.done && (self.args.is_some() || view.error.is_none());
        match cx.flow.view(cx) {
            Err(fault) => failed(fault),
            Ok(view) if has_cleared(&view) => self.after_change(next(Self::finish)),
            Ok(_) => within(
                cx.flow.config.handshake_timeout(),
                "was acknowledged, and did not clear",
            ),
        }
    }

    fn finish(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        once_written(
            self.writer.switch(cell, cx, [&config.acknowledge], false),
            done,
        )
    }
}

impl Task for Handshake {
    type Flow = Flow;

    fn entry(&mut self, cx: &mut Cx<Flow>) -> Step<Self> {
        if self.args.is_some() {
            return next(Self::await_ready);
        }
        match cx.flow.view(cx) {
            Err(fault) => failed(fault),
            Ok(view) => {
                cx.flow.unreported.set(false);
                // Left by a controller that was killed.
                if view.start {
                    cx.flow.abandon(cx);
                }
                next(Self::clear_start)
            }
        }
    }

    /// Lowers the handshake, and acknowledges nothing: a `done` stays for someone to see to.
    fn cleanup(&mut self, cx: &mut Cx<Flow>, outcome: &Outcome) -> Step<Self> {
        let Station { cell, config, .. } = &**cx.flow;
        if outcome.is_done() || !self.has_signalled {
            self.writer.withdraw();
            return no_cleanup();
        }
        if self.has_worked && matches!(outcome, Outcome::Failed(_)) {
            cx.flow.unreported.set(true);
        }
        if std::mem::take(&mut self.is_under_way) {
            cx.flow.abandon(cx);
        }
        self.writer
            .make_safe(cell, cx, [&config.start, &config.acknowledge], outcome)
    }

    /// A start that still waits for the wire must not begin a cycle in a held cell.
    fn on_hold(&mut self, _: &mut Cx<Flow>) {
        self.was_held = true;
        if self.is_starting {
            self.writer.recall();
        }
    }
}
