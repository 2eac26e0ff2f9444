//! One cell on the bench, from its start to its shutdown, in virtual or in real time.

mod likeness;
mod program;
mod promises;
mod reached;
mod real;
mod steps;
mod story;
mod trail;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use uniflow_control::{Cell, CellHandle, Options, Reply, Shutdown, Snapshot, TaskId, VirtualCell};
use uniflow_drivers::{DeviceId, Kind};
use uniflow_remote::Host;
use uniflow_value::Refusal;

pub(crate) use self::promises::Promises;
pub(crate) use self::reached::{Reached, own_task};
pub(crate) use self::steps::APPLIES;
pub(crate) use self::trail::{Scene, Sight, Trail};
pub(crate) use self::watch::{StepName, Watch};
use crate::{Failure, Subject};

/// How often the bench reads the simulators.
const SAMPLE_PERIOD: Duration = Duration::from_millis(20);

/// How often it takes the cell's events, on the wire.
const WIRE_POLL: Duration = Duration::from_millis(2);

/// How long the cell may take to answer a request, or to find its devices.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Marks the end of a step that has had its `interrupt_after`, which is no failure.
const INTERRUPTED: &str = "the step is not interrupted";

pub(crate) type Checked<T = ()> = Result<T, Box<Failure>>;

/// How a scenario is run.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mode {
    /// Against simulators, on a clock that jumps. The same scenario always gives the same trace.
    #[default]
    Virtual,
    /// In real time, against simulators on loopback sockets and ptys. The devices and buses named
    /// here are real instead, at the address or port that the cell file gives.
    Wire(Vec<String>),
}

impl Mode {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Mode::Virtual => "virtual",
            Mode::Wire(real) if real.is_empty() => "wire",
            Mode::Wire(_) => "mixed",
        }
    }

    /// The real devices and their names. With real I/O, so is whatever may be wired to it.
    pub(crate) fn real_devices(&self, subject: &Subject) -> Vec<(DeviceId, Arc<str>)> {
        let Mode::Wire(names) = self else {
            return Vec::new();
        };
        let (plan, flows) = (&subject.plan, &subject.plan.flows);
        let named: Vec<_> = names
            .iter()
            .flat_map(|name| subject.devices_of(name))
            .collect();
        let has_io = named
            .iter()
            .any(|id| flows[plan.devices[*id]].kind == Kind::Io);
        let real = flows
            .iter()
            .filter(|flow| flow.device.map_or(has_io, |id| named.contains(&id)));
        let named = real.filter_map(|flow| Some((subject.device(&flow.name)?, flow.name.clone())));
        named.collect()
    }
}

/// How the bench runs.
#[derive(Clone, Default)]
pub struct Settings {
    /// Virtual time by default.
    pub mode: Mode,
    /// With real devices, the real cell's state folder, if not the usual one. The bench works on a copy.
    pub state: Option<std::path::PathBuf>,
    /// Setting it, as on Ctrl-C, shuts the running cell down and ends the work.
    pub interrupt: Arc<AtomicBool>,
}

impl Settings {
    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }
}

enum Engine {
    Virtual(Box<VirtualCell>),
    Wire(Box<Cell>, Instant),
    /// The controller has been killed, and the world goes on alone.
    Dead,
}

pub(crate) struct Session {
    engine: Engine,
    handle: CellHandle,
    settings: Settings,
    pub watch: Watch,
    /// The last run of each task that a step has started.
    started: HashMap<TaskId, u64>,
    /// When the present step is to be left as it stands, and whether the last one was.
    interruption: Option<Duration>,
    pub was_interrupted: bool,
}

impl Engine {
    fn start(watch: &mut Watch, mode: &Mode) -> Checked<(Engine, CellHandle)> {
        watch.judge(Promises::controller_starts);
        let (plan, rig) = (watch.subject.plan.clone(), watch.world.rig());
        let mut options = Options::default();
        options.listeners.push(watch.listener());
        options.services.push(Arc::new(Host(watch.script.clone())));
        // Even with real devices, a test changes only a copy of the cell's stored values.
        options.storage = Some(Box::new(watch.store.clone()));
        let (handle, engine) = if *mode == Mode::Virtual {
            let cell = VirtualCell::new(plan, rig.clone(), options);
            (cell.handle().clone(), Engine::Virtual(cell.into()))
        } else {
            let served = rig.serve(&plan.wiring, |id| !watch.real.contains(&id));
            let cell = served.and_then(|served| {
                options.simulators = Some(served);
                Cell::start(plan, options)
            });
            let cell = cell.map_err(|error| Failure::new("the cell starts", error.to_string()))?;
            (
                cell.handle().clone(),
                Engine::Wire(cell.into(), Instant::now()),
            )
        };
        watch.world.watch(&handle);
        Ok((engine, handle))
    }
}

impl Session {
    /// Starts the cell, and waits until its devices have answered or been given up.
    pub(crate) fn open(subject: &Arc<Subject>, settings: &Settings) -> Checked<Session> {
        let real = settings.mode.real_devices(subject);
        let real: Vec<_> = real.into_iter().map(|(id, _)| id).collect();
        let mut watch = Watch::new(subject, &real, settings.mode == Mode::Virtual);
        if !real.is_empty() {
            watch.prepare_for_real(settings)?;
        }
        let (engine, handle) = Engine::start(&mut watch, &settings.mode)?;
        let mut session = Session {
            engine,
            handle,
            settings: settings.clone(),
            watch,
            started: HashMap::new(),
            interruption: None,
            was_interrupted: false,
        };
        session.await_devices()?;
        session.watch.tolerated = 0;
        Ok(session)
    }

    fn await_devices(&mut self) -> Checked {
        self.watch.signals = self.snapshot()?.signals;
        self.answer(self.handle.ready()).map(drop)
    }

    /// Kills the controller with no guardian, as a power loss of the computer does, so that the
    /// devices are told nothing. Starts another after `down`.
    fn restart(&mut self, down: Duration, power_cut: bool) -> Checked {
        // The next step would have no controller.
        self.interruption = None;
        self.sample_now()?;
        let (now, rig) = (self.now(), self.watch.world.rig().clone());
        self.watch.forget_controller(now);
        // What a cell does as it is dropped must reach neither the store nor the bench.
        self.watch.store.set_failing(true);
        self.engine = Engine::Dead;
        self.watch.store.set_failing(false);
        for flow in self.watch.subject.plan.flows.iter().filter(|_| power_cut) {
            // Not every flow has a simulator, or one with power of its own.
            let _ = rig.set(&flow.name, "power_cycle", true.into());
        }
        self.pass(down)?;
        (self.engine, self.handle) = Engine::start(&mut self.watch, &self.settings.mode)?;
        self.started.clear();
        self.watch.replay_script();
        self.await_devices()
    }

    /// Freezes the controller's process, while the devices and the world go on.
    fn freeze(&mut self, time: Duration) -> Checked {
        self.sample_now()?;
        let (watch, mut watched) = (&mut self.watch, Ok(()));
        if let Engine::Virtual(cell) = &mut self.engine {
            watch.is_frozen = true;
            cell.freeze(time, SAMPLE_PERIOD, |now| {
                if watched.is_ok() {
                    watched = watch.look(watch.epoch + now);
                }
            });
            watch.is_frozen = false;
        }
        watched?;
        self.answer(self.handle.ready()).map(drop)
    }

    /// The time since the first controller started.
    pub(crate) fn now(&self) -> Duration {
        self.watch.epoch
            + match &self.engine {
                Engine::Virtual(cell) => cell.now(),
                Engine::Wire(_, start) => start.elapsed(),
                Engine::Dead => Duration::ZERO,
            }
    }

    /// Runs until `done`, for at most `limit`, and returns whether it came to that.
    /// Fails as soon as a promise or a standing expectation is broken.
    pub(crate) fn until(
        &mut self,
        limit: Duration,
        mut done: impl FnMut(&Watch) -> bool,
    ) -> Checked<bool> {
        let end = self.now().saturating_add(limit);
        let interruption = self.interruption.filter(|time| *time < end);
        let end = interruption.unwrap_or(end);
        let mut ended = Ok(false);
        loop {
            let (before, epoch, watch) = (self.now(), self.watch.epoch, &mut self.watch);
            let period = SAMPLE_PERIOD.min(end.saturating_sub(before));
            let mut look = |now| {
                ended = watch.look(now).map(|()| done(watch));
                ended != Ok(false)
            };
            let now = match &mut self.engine {
                Engine::Virtual(cell) => {
                    cell.run_until(period, |cell| look(epoch + cell.now()));
                    epoch + cell.now()
                }
                Engine::Wire(..) => {
                    if !look(before) {
                        std::thread::sleep(WIRE_POLL);
                    }
                    before
                }
                Engine::Dead => {
                    look(before);
                    watch.world.rig().run_alone(period);
                    watch.epoch += period;
                    watch.epoch
                }
            };
            if self.settings.is_interrupted() {
                return Err(Failure::new(
                    "the scenario runs to its end",
                    "the bench was interrupted",
                ));
            }
            match ended {
                Ok(false) if now < end => {}
                Ok(false) if interruption.is_some() => return Err(Failure::new(INTERRUPTED, "")),
                _ => return ended,
            }
        }
    }

    /// Reads the simulators out of turn, to tell what the bench does to them from what the cell does.
    fn sample_now(&mut self) -> Checked {
        self.watch.promises.sample_soon();
        self.watch.look(self.now())
    }

    pub(crate) fn pass(&mut self, time: Duration) -> Checked {
        self.until(time, |_| false).map(drop)
    }

    /// Waits for the cell's answer, and for the events that came before it.
    fn answer<T>(&mut self, reply: Reply<T>) -> Checked<Result<T, Refusal>> {
        let answer = self.answer_within(&reply, ANSWER_TIMEOUT)?;
        answer.ok_or_else(|| {
            Failure::new(
                "the cell answers",
                format!("no answer in {ANSWER_TIMEOUT:?}"),
            )
        })
    }

    fn answer_within<T>(
        &mut self,
        reply: &Reply<T>,
        limit: Duration,
    ) -> Checked<Option<Result<T, Refusal>>> {
        let mut answer = None;
        self.until(limit, |_| {
            answer = reply.try_take();
            answer.is_some()
        })?;
        self.watch.look(self.now())?;
        Ok(answer)
    }

    fn snapshot(&self) -> Checked<Snapshot> {
        let snapshot = match &self.engine {
            Engine::Virtual(cell) => Some(cell.snapshot()),
            Engine::Wire(..) => self
                .handle
                .snapshot()
                .wait_timeout(ANSWER_TIMEOUT)
                .and_then(Result::ok),
            Engine::Dead => None,
        };
        snapshot.ok_or_else(|| Failure::new("the cell answers", "its pump has stalled or is gone"))
    }

    /// Repairs the faults and shuts the cell down. Fails if that leaves a device moving or not safe.
    pub(crate) fn close(mut self) -> Checked {
        let repaired = self.repair(None);
        let shutdown = match self.engine {
            Engine::Virtual(cell) => {
                cell.shutdown();
                Shutdown::default()
            }
            Engine::Wire(cell, _) => cell.shutdown(),
            Engine::Dead => return repaired,
        };
        let problems = shutdown.problems();
        if !problems.is_empty() {
            let expected = "every device is left stopped and safe, and everything is stored";
            return Err(Failure::new(expected, problems.join("; ")));
        }
        repaired.and(
            self.watch
                .judge(|promises, view| promises.check_shutdown(view)),
        )
    }
}
