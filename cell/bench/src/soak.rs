//! The soak: one cell for a long time, under random faults, with an eye on what it uses.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, fs};

use uniflow_sim::Census;
use uniflow_value::{code, printable};

use crate::scenario::both;
use crate::session::{APPLIES, Checked, Scene, Session};
use crate::sweep::text::{document, span};
use crate::sweep::{Bench, Phase, Reference, Upset, approach, pick};
use crate::{Failure, Mode, Scenario, Settings, Subject, Sweep};

/// How much memory may be gained after the first tenth of a soak, in KiB.
const MEMORY_SLACK: u64 = 1024;

/// How often in one soak a device on the wire may time out with no fault injected.
const MOST_UNPROVOKED: u64 = 5;

/// How a cell is soaked. It ends at whichever of its two limits comes first.
#[derive(Clone)]
pub struct Soak {
    /// How many cycles are to be done.
    pub cycles: Option<u64>,
    /// How long it is to run, in real time.
    pub time: Option<Duration>,
    /// The mean number of undisturbed cycles between two faults.
    pub between: u64,
    /// Its `seed`, `patience`, `prepare` and `tidy` apply.
    pub sweep: Sweep,
}

/// What the process uses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Resident memory that no file backs, in KiB.
    pub memory: u64,
    /// Threads.
    pub threads: u64,
    /// Open file descriptors.
    pub files: u64,
}

/// The result of a soak, or its state so far.
#[derive(Clone, Debug, Default)]
pub struct SoakReport {
    /// The cycles that were done.
    pub cycles: u64,
    /// How often each kind of fault struck.
    pub faults: BTreeMap<&'static str, u64>,
    /// On the wire: the alarms that stopped the cell with no fault injected, as when the computer is too busy.
    pub unprovoked: BTreeMap<String, u64>,
    /// What became of the parts.
    pub census: Census,
    /// The most that was used in the first tenth, and the least since nine tenths.
    pub usage: [Option<Usage>; 2],
    /// The time on the cell's clock.
    pub simulated: Duration,
    /// The real time.
    pub took: Duration,
    /// What went wrong, if anything did.
    pub failure: Option<Failure>,
}

impl Usage {
    fn now() -> std::io::Result<Usage> {
        let status = fs::read_to_string("/proc/self/status")?;
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            let number = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
            number.ok_or_else(|| std::io::Error::other(format!("/proc/self/status has no {name}")))
        };
        Ok(Usage {
            memory: field("RssAnon:")?,
            threads: field("Threads:")?,
            files: fs::read_dir("/proc/self/fd")?.count() as u64,
        })
    }

    fn merged(self, other: Option<Usage>, pick: fn(u64, u64) -> u64) -> Option<Usage> {
        let other = other.unwrap_or(self);
        Some(Usage {
            memory: pick(self.memory, other.memory),
            threads: pick(self.threads, other.threads),
            files: pick(self.files, other.files),
        })
    }
}

struct Run<'a> {
    soak: &'a Soak,
    bench: Bench<'a>,
    session: Session,
    is_on_the_wire: bool,
    random: fastrand::Rng,
    report: SoakReport,
}

impl Soak {
    /// Runs it. `progress` hears how things stand after each fault.
    pub fn run(
        &self,
        subject: &Arc<Subject>,
        settings: &Settings,
        progress: impl FnMut(&SoakReport),
    ) -> SoakReport {
        let failed = |failure| SoakReport {
            failure: Some(failure),
            ..SoakReport::default()
        };
        let rehearsal = Settings {
            mode: Mode::Virtual,
            ..settings.clone()
        };
        let reference = match Reference::record(subject, &rehearsal, &self.sweep) {
            Ok(reference) => reference,
            Err(finding) => return failed(finding.failure),
        };
        let mut run = Run {
            soak: self,
            bench: Bench {
                subject,
                settings,
                sweep: &self.sweep,
                reference: &reference,
            },
            session: match Session::open(subject, settings) {
                Ok(session) => session,
                Err(failure) => return failed(*failure),
            },
            is_on_the_wire: settings.mode != Mode::Virtual,
            random: fastrand::Rng::with_seed(self.sweep.seed),
            report: SoakReport::default(),
        };
        let ended = run.rounds(progress);
        let failure = both(ended, run.session.close())
            .err()
            .map(|failure| *failure);
        SoakReport {
            failure,
            ..run.report
        }
    }

    /// How far it has come, from 0 to 1.
    fn share(&self, report: &SoakReport) -> f64 {
        let of_cycles = self
            .cycles
            .map(|cycles| report.cycles as f64 / cycles.max(1) as f64);
        let of_time = self
            .time
            .map(|time| report.took.div_duration_f64(time).min(1.0));
        of_cycles
            .into_iter()
            .chain(of_time)
            .reduce(f64::max)
            .unwrap_or(1.0)
    }
}

impl Run<'_> {
    fn play(&mut self, steps: &[String]) -> Checked {
        if steps.is_empty() {
            return Ok(());
        }
        let subject = self.bench.subject;
        let scenario = Scenario::written(&document("soak", subject, steps), subject)?;
        self.session.play(&scenario.steps)
    }

    fn recovery(&self) -> Vec<String> {
        let recover = format!("recover: {}", span(self.bench.limit()));
        let tidy = self.soak.sweep.tidy.iter().cloned();
        tidy.chain([recover]).collect()
    }

    /// The upset, what must follow from it, and the recovery.
    fn strike(&self, upset: &Upset) -> Vec<String> {
        let (bench, dropped) = (&self.bench, self.session.watch.world.census().dropped);
        let steps = [
            upset.onset(),
            upset.release(&span(bench.limit())),
            bench.settling(&[upset]),
            self.recovery(),
            bench.audit(&[upset], dropped),
        ];
        steps.concat()
    }

    fn rounds(&mut self, mut progress: impl FnMut(&SoakReport)) -> Checked {
        let began = Instant::now();
        self.play(&self.bench.reference.prepare)?;
        loop {
            let ended = self.round().or_else(|failure| self.forgive(failure));
            let report = &mut self.report;
            (report.cycles, report.census) =
                (self.session.watch.cycles, self.session.watch.world.census());
            (report.simulated, report.took) = (self.session.now(), began.elapsed());
            ended?;
            if !report.census.adds_up() {
                return Err(Failure::new(
                    "every part is accounted for",
                    report.census.to_string(),
                ));
            }
            let usage = Usage::now()
                .map_err(|error| Failure::new("usage can be read", error.to_string()))?;
            let (share, [early, late]) = (self.soak.share(report), &mut report.usage);
            if share <= 0.1 || early.is_none() {
                *early = usage.merged(*early, u64::max);
            }
            if share >= 0.9 {
                *late = usage.merged(*late, u64::min);
            }
            progress(report);
            if share >= 1.0 {
                return Ok(());
            }
        }
    }

    /// A busy computer can make a link time out. The cell must stop for it, and be recovered.
    fn forgive(&mut self, mut failure: Box<Failure>) -> Checked {
        while self.report.unprovoked.values().sum::<u64>() < MOST_UNPROVOKED {
            let watch = &self.session.watch;
            let is_safe = watch.state.is_aborted() && !watch.is_broken && self.is_on_the_wire;
            let is_safe = is_safe && watch.world.violation(0).is_none();
            let Some(alarm) = watch
                .alarms
                .first()
                .filter(|it| is_safe && it.code == code::DEVICE_DOWN)
            else {
                break;
            };
            *self
                .report
                .unprovoked
                .entry(alarm.message.clone())
                .or_default() += 1;
            match self.play(&self.recovery()) {
                Ok(()) => return Ok(()),
                Err(again) => failure = again,
            }
        }
        Err(failure)
    }

    /// One fault at a random moment, the recovery from it, and some cycles in peace.
    fn round(&mut self) -> Checked {
        let [setup, cycle] = self.bench.reference.took;
        let moment = (setup + cycle).mul_f64(self.random.f64());
        let (phase, delay) = match moment.checked_sub(setup) {
            Some(delay) => (Phase::Run, delay),
            None => (Phase::Setup, moment),
        };
        self.play(&["command: stop".into(), "expect: cell.stopped".into()])?;
        self.play(&approach(phase, &span(self.bench.limit())))?;
        self.play(&[format!("delay: {}ms", delay.as_millis())])?;

        let upset = self.pick();
        match self.play(&self.strike(&upset)) {
            Ok(()) => *self.report.faults.entry(upset.kind()).or_default() += 1,
            // On the wire a part can arrive between the choice to drop it and the drop.
            Err(failure) if upset.kind() == "dropped_part" && failure.expected == APPLIES => {}
            Err(mut failure) => {
                let cause = format!("after {upset}, {delay:.3?} into its phase");
                failure.doing.insert(0, cause);
                return Err(failure);
            }
        }

        let left = self
            .soak
            .cycles
            .map(|all| all.saturating_sub(self.session.watch.cycles));
        match self
            .random
            .u64(0..=self.soak.between.saturating_mul(2))
            .min(left.unwrap_or(u64::MAX))
        {
            0 => Ok(()),
            // A fault late in the setup can leave the cell Idle and a stage unhomed, so it is reset.
            count => self.play(&["command: stop".into(), format!("cycles: {count}")]),
        }
    }

    /// Each kind of upset that applies now is as likely as any other.
    fn pick(&mut self) -> Upset {
        let scene = Scene::of(&self.session.watch);
        let mut upsets = self.bench.faults(&scene, |_| true);
        if let Some(flow) = self.random.choice(scene.busy()) {
            upsets.extend(self.bench.commands(&[flow], &scene));
            upsets.extend(self.bench.interventions(&[flow], &scene));
        }
        pick(upsets, &mut self.random)
    }
}

impl SoakReport {
    /// Whether nothing went wrong, and memory, threads and file descriptors stayed flat.
    pub fn passed(&self) -> bool {
        let [early, late] = self.usage.map(Option::unwrap_or_default);
        self.failure.is_none()
            && late.memory <= early.memory + MEMORY_SLACK
            && late.threads <= early.threads
            && late.files <= early.files
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage {
            memory,
            threads,
            files,
        } = self;
        write!(
            f,
            "{memory} KiB, {threads} threads, {files} file descriptors"
        )
    }
}

impl fmt::Display for SoakReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hours, all) = (
            self.simulated.as_secs_f64() / 3600.0,
            self.faults.values().sum::<u64>(),
        );
        writeln!(
            f,
            "{} cycles and {all} faults; {hours:.2} h on the cell's clock in {:.1?}",
            self.cycles, self.took
        )?;
        let faults = self
            .faults
            .iter()
            .map(|(kind, count)| format!("{kind} {count}"));
        writeln!(f, "faults: {}", Vec::from_iter(faults).join(", "))?;
        writeln!(f, "{}", self.census)?;
        for (cause, count) in &self.unprovoked {
            writeln!(
                f,
                "stopped {count} times with no fault to explain it: {}",
                printable(cause)
            )?;
        }
        if let [Some(early), Some(late)] = self.usage {
            writeln!(f, "in the first tenth: {early}\nin the last tenth:  {late}")?;
        }
        match &self.failure {
            None if self.passed() => f.write_str("passed"),
            None => f.write_str("FAILED: memory, threads or file descriptors have grown"),
            Some(failure) => write!(f, "FAILED\n{failure}"),
        }
    }
}
