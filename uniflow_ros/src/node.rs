//! The node's life: start-up, the work of each lifecycle transition, and the end.

use std::io::{ErrorKind, Write, stdout};
use std::sync::Arc;
use std::time::Duration;

use r2r::QosProfile;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, JoinSet, spawn_blocking};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use uniflow_app::{App, Settings, Summary};
use uniflow_control::{CellHandle, Options, Realtime, Registry, Shutdown, State as PackMl};
use uniflow_remote::Host;
use uniflow_value::TimeSpan;

use crate::bridge::{self, Bridge};
use crate::inbound::Inbound;
use crate::outbound::Outbound;
use crate::ros::lifecycle::{Lifecycle, Requested, State};
use crate::ros::logging::Logs;
use crate::ros::name::Name;
use crate::ros::parameters::Parameters;
use crate::ros::reach::{self, Reach};
use crate::ros::remap::Identity;
use crate::ros::{Clock, Spin, Spinner};
use crate::{Exit, settings};

/// How long configuring waits for every device to be heard from, or found to be down.
const READY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long deactivating waits for the cleanups. They have deadlines of their own, and go on.
const REST_TIMEOUT: Duration = Duration::from_secs(45);

/// Gives the exit status. An error is one that came too early for the log.
pub(crate) async fn run(registry: Registry, reach: Reach, signal: &Notify) -> Result<u8, Exit> {
    let inherited = reach::open_files();
    // r2r panics on bad arguments, after rcl has said what is wrong with them.
    let context = std::panic::catch_unwind(r2r::Context::create);
    let context = context
        .map_err(|_| Exit::bad_input("ROS could not start with these arguments"))?
        .map_err(|_| {
            Exit::failed("ROS could not open its log; set ROS_LOG_DIR to a writable folder")
        })?;
    let mut spinner = Spinner::new(r2r::Node::create(context, "cell", "")?);
    reach.verify(&inherited).map_err(Exit::failed)?;
    let clock = Clock::default();
    let logs = Logs::install(&mut spinner, clock.clone())?;
    let declared = settings::declare(&spinner.node).map_err(Exit::bad_input)?;
    // Before any service is offered, so that a refused node never answers for the one that runs.
    let name = Name::claim(&mut spinner, &reach).map_err(Exit::failed)?;
    tracing::info!("{reach}");
    let identity = Identity::of(&spinner.node)?;
    let inbound = Inbound::serve(&mut spinner, clock.clone(), &reach, name)?;
    let outbound = Outbound::new(&mut spinner, clock.clone())?;
    let (lifecycle, requests) = Lifecycle::serve(&mut spinner, clock.clone())?;
    let parameters = Parameters::serve(&mut spinner, declared, lifecycle.clone(), clock.clone())?;
    let (spin, mut spin_ended) = spinner.start()?;
    let mut node = Node {
        registry,
        reach,
        identity,
        parameters,
        lifecycle,
        inbound,
        outbound,
        spin,
        clock,
        follows_clock: false,
        was_active: false,
        entities: bridge::Shared::default(),
        configured: None,
        closing: JoinSet::new(),
        shutdown: Shutdown::default(),
        batch: JoinSet::new(),
    };

    let ran = tokio::select! {
        ran = node.serve(requests) => ran,
        _ = &mut spin_ended => Err(Exit::failed("the thread that receives from ROS has died")),
        () = signal.notified() => Ok(()),
    };
    node.lifecycle.begin(State::ShuttingDown);
    let closed = node.close().await;
    node.lifecycle.finish(closed.is_ok());
    let made = node
        .batch
        .join_next()
        .await
        .and_then(|summary| node.report(summary));
    let exits = [ran, closed]
        .into_iter()
        .chain(made)
        .filter_map(Result::err);
    let status = exits
        .inspect(|Exit(_, cause)| tracing::error!("{cause}"))
        .map(|Exit(status, _)| status)
        .max();
    logs.flush();
    node.spin.stop(spin_ended).await;
    Ok(status.unwrap_or(0))
}

struct Node {
    registry: Registry,
    reach: Reach,
    identity: Identity,
    parameters: Arc<Parameters>,
    lifecycle: Arc<Lifecycle>,
    inbound: Inbound,
    outbound: Arc<Outbound>,
    spin: Spin,
    clock: Clock,
    /// Whether the node has subscribed to `/clock`.
    follows_clock: bool,
    was_active: bool,
    entities: bridge::Shared,
    configured: Option<Configured>,
    closing: JoinSet<Result<Shutdown, JoinError>>,
    /// What the last cell to be closed left undone.
    shutdown: Shutdown,
    /// The cycles that the parameter `cycles` asks for, while they are being made.
    batch: JoinSet<Summary>,
}

struct Configured {
    app: App,
    bridge: Arc<Bridge>,
    reporters: JoinSet<()>,
}

impl Node {
    /// Returns when the cycles are made, or start-up has failed.
    async fn serve(&mut self, mut requests: UnboundedReceiver<Requested>) -> Result<(), Exit> {
        if self.parameters.get("autostart") {
            for transition in [State::Configuring, State::Activating] {
                if self.lifecycle.begin(transition) {
                    self.transit(transition).await?;
                }
            }
        }
        let mut ticks = interval(Duration::from_secs(1));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some((transition, done)) = requests.recv() => {
                    let result = self.transit(transition).await;
                    let _ = done.send(result.inspect_err(|Exit(_, cause)| tracing::error!("{cause}")).is_ok());
                }
                Some(summary) = self.batch.join_next() => {
                    if let Some(made) = self.report(summary) {
                        return made;
                    }
                }
                _ = ticks.tick() => {
                    self.inbound.goals.expire();
                    if self.configured.is_none() {
                        self.outbound.publish_unconfigured();
                    }
                }
            }
        }
    }

    /// Prints how the cycles went. If their number was given, that is also how the node ends.
    fn report(&self, summary: Result<Summary, JoinError>) -> Option<Result<(), Exit>> {
        let made = summary.map_err(Exit::failed).and_then(|summary| {
            // `println!` would panic on a closed terminal, which is one way of getting here.
            let _ = writeln!(stdout(), "{}", summary.to_string().trim_end());
            summary.failure.map(Exit::failed).map_or(Ok(()), Err)
        });
        (self.parameters.get::<i64>("cycles") > 0).then_some(made)
    }

    /// Does the work of a transition that has begun, and ends it.
    async fn transit(&mut self, transition: State) -> Result<(), Exit> {
        let result = match transition {
            State::Configuring => self.configure().await,
            State::Activating => self.activate(),
            State::Deactivating => self.deactivate().await,
            _ => self.close().await,
        };
        self.lifecycle.finish(result.is_ok());
        tracing::info!("the node is {}", self.lifecycle.state().label());
        result
    }

    fn app(&self) -> &App {
        &self
            .configured
            .as_ref()
            .expect("only a configured node is activated or deactivated")
            .app
    }

    async fn configure(&mut self) -> Result<(), Exit> {
        let (file, sim_time): (String, bool) = (
            self.parameters.get("cell"),
            self.parameters.get("use_sim_time"),
        );
        if file.is_empty() {
            return Err(Exit::bad_input("no cell file: give the parameter `cell`"));
        }
        let registry = self.registry.clone();
        let plan = spawn_blocking(move || registry.load(file))
            .await
            .map_err(Exit::failed)?
            .map_err(Exit::bad_input)?;

        let sim: bool = self.parameters.get("sim");
        if sim_time && !sim {
            return Err(Exit::bad_input(
                "`use_sim_time` needs `sim`: it cannot be used while a device is real",
            ));
        }
        let is_all_simulated = sim && !self.parameters.get::<bool>("live_remotes");
        if !is_all_simulated {
            self.reach.admit_real_cell().map_err(Exit::bad_input)?;
        }
        self.inbound.gate.name().check().map_err(Exit::failed)?;
        let bridge = Bridge::new(is_all_simulated);
        let state: String = self.parameters.get("state");
        let spin = self.parameters.get::<String>("spin").parse::<TimeSpan>();
        let priority = self.parameters.get::<i64>("priority").try_into();
        let options = Options {
            spin: spin.map_err(Exit::bad_input)?.0,
            realtime: Realtime {
                priority: priority.ok().filter(|priority| *priority > 0),
                cpu: self.parameters.get::<i64>("cpu").try_into().ok(),
                lock_memory: self.parameters.get("lock_memory"),
            },
            state: (!state.is_empty()).then(|| state.into()),
            services: vec![Arc::new(Host(bridge.clone()))],
            external_clock: sim_time,
            disabled: true,
            ..Options::default()
        };
        let http =
            settings::http(&self.parameters.get::<String>("http")).map_err(Exit::bad_input)?;
        let app = spawn_blocking(move || App::open(plan, Settings { sim, http, options }));
        let app = app
            .await
            .map_err(Exit::failed)?
            .map_err(|error| match error.kind() {
                ErrorKind::InvalidInput => Exit::bad_input(error),
                _ => Exit::failed(error),
            })?;
        bridge
            .connect(app.handle(), &self.spin, self.entities.clone())
            .await
            .map_err(Exit::bad_input)?;
        bridge
            .start_backstop(self.identity.clone(), self.parameters.get("lock_memory"))
            .await
            .map_err(Exit::failed)?;
        self.follow_clock(sim_time).await?;

        let cell = app.handle();
        let reporters = self.outbound.follow(&app, &self.inbound);
        let _ = timeout(READY_TIMEOUT, cell.ready()).await;
        self.inbound.gate.set_cell(Some(cell.clone()));
        if let Some(address) = app.http() {
            tracing::info!("the live page and /metrics are at http://{address}/");
        }
        self.configured = Some(Configured {
            app,
            bridge,
            reporters,
        });
        Ok(())
    }

    async fn follow_clock(&mut self, wanted: bool) -> Result<(), Exit> {
        self.clock.simulate(wanted.then_some(Duration::ZERO));
        if wanted && !std::mem::replace(&mut self.follows_clock, true) {
            let (clock, gate) = (self.clock.clone(), self.inbound.gate.clone());
            let on_tick = move |tick: r2r::rosgraph_msgs::msg::Clock| {
                let time =
                    Duration::from_nanos(i64::from(tick.clock).try_into().unwrap_or_default());
                if clock.tick(time)
                    && let Ok(cell) = gate.cell()
                {
                    cell.set_time(time);
                }
            };
            let qos = QosProfile::sensor_data().keep_last(1);
            self.spin
                .run(|spinner| spinner.listen("/clock", qos, on_tick))
                .await
                .transpose()?;
        }
        Ok(())
    }

    fn activate(&mut self) -> Result<(), Exit> {
        self.inbound.gate.name().check().map_err(Exit::failed)?;
        let cycles: i64 = self.parameters.get("cycles");
        // Only the first time: activating again must not restart a machine that was stopped.
        let first = !std::mem::replace(&mut self.was_active, true);
        let batch = (cycles != 0 && first).then(|| self.app().batch(cycles.try_into().ok()));
        let batch = batch.transpose().map_err(Exit::bad_input)?;
        let cell = self.app().handle();
        cell.set_enabled(true).map_err(Exit::failed)?;
        self.inbound.gate.set_active(true);
        if let Some(batch) = batch {
            self.batch.spawn_blocking(|| batch.run());
        }
        Ok(())
    }

    async fn deactivate(&mut self) -> Result<(), Exit> {
        let cell = self.app().handle();
        self.inbound.gate.set_active(false);
        let _ = cell.called("the node's lifecycle").set_enabled(false);
        if timeout(REST_TIMEOUT, at_rest(cell)).await.is_err() {
            // The node stays active, so it must take commands again.
            let _ = cell.set_enabled(true);
            self.inbound.gate.set_active(true);
            return Err(Exit::failed("the cell has not come to rest"));
        }
        Ok(())
    }

    /// Stops the cell, if there is one, and closes its links. Fails if the last cell to be closed
    /// left a device unconfirmed, or lost a record.
    async fn close(&mut self) -> Result<(), Exit> {
        self.inbound.gate.set_cell(None);
        if let Some(Configured {
            app,
            bridge,
            mut reporters,
        }) = self.configured.take()
        {
            let (outbound, goals) = (self.outbound.clone(), self.inbound.goals.clone());
            // A task of its own, which a signal that interrupts this transition then waits for.
            self.closing.spawn(async move {
                let mut shutdown = spawn_blocking(|| app.shutdown()).await?;
                bridge.finish(&mut shutdown).await;
                reporters.shutdown().await;
                outbound.publish_unconfigured();
                goals.settle().await;
                Ok(shutdown)
            });
        }
        if let Some(closed) = self.closing.join_next().await {
            self.shutdown = closed.and_then(|closed| closed).map_err(Exit::failed)?;
        }
        match self.shutdown.problems().join("; ") {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Exit::failed(problems)),
        }
    }
}

async fn at_rest(cell: &CellHandle) {
    while let Ok(now) = cell.snapshot().await {
        let is_idle = now.flows.iter().all(|flow| flow.runs.is_empty());
        if is_idle && !matches!(now.state, PackMl::Stopping | PackMl::Aborting) {
            return;
        }
        sleep(Duration::from_millis(10)).await;
    }
}
