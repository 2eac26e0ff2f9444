//! `uniflow hil`

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

use uniflow_bench::{Baseline, Mode, Results, Scenario, Settings, Trial, Verdict};
use uniflow_control::Registry;
use uniflow_value::suggest;

use super::bench::{cannot_write, settings, writable};
use super::reports::{Reporter, Reports};
use super::shell;
use crate::exit::{Exit, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The scenario files
    #[arg(required = true, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    /// Run in real time, against simulators on sockets and ptys
    #[arg(long)]
    wire: bool,
    /// Use this real device, or all on this bus, and simulate the others on the wire. IT WILL MOVE
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    real: Vec<String>,
    /// The real cell's state folder, if not the usual one. The bench works on a copy of its values
    #[arg(long, value_name = "FOLDER", requires = "real")]
    state: Option<PathBuf>,
    /// Only check the files
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    reports: Reports,
    /// Fail a scenario whose steps have become slower than in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How many percent slower a step may be
    #[arg(
        long,
        value_name = "PERCENT",
        default_value_t = 10,
        requires = "baseline"
    )]
    slack: u16,
    /// Keep the step times of the scenarios that pass in this file
    #[arg(long, value_name = "FILE", value_parser = writable)]
    save_baseline: Option<PathBuf>,
}

impl Args {
    fn mode(&self) -> Mode {
        match self.wire || !self.real.is_empty() {
            true => Mode::Wire(self.real.clone()),
            false => Mode::Virtual,
        }
    }

    /// The options that decide how a scenario goes.
    fn replay_options(&self) -> Vec<OsString> {
        let mut options = Vec::from_iter(self.wire.then(|| "--wire".into()));
        if !self.real.is_empty() {
            options.extend(["--real".into(), self.real.join(",").into()]);
        }
        if let Some(state) = &self.state {
            options.extend(["--state".into(), shell::argument(state)]);
        }
        if let Some(baseline) = &self.baseline {
            options.extend(["--baseline".into(), shell::argument(baseline)]);
            options.extend(["--slack".into(), self.slack.to_string().into()]);
        }
        options
    }
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let baselines = args.baseline.iter().chain(&args.save_baseline);
    let files: Vec<_> = args.scenarios.iter().chain(baselines).collect();
    let results = |command, folder| Results::of_scenarios(args.scenarios.len(), command, folder);
    let mut reporter = args.reports.begin(&files, results)?;
    let ended = run_all(&args, registry, &mut reporter);
    reporter.end(ended)
}

fn run_all(args: &Args, registry: &Registry, reporter: &mut Reporter) -> Result<(), Exit> {
    let scenarios = load(args, registry)?;
    for scenario in &scenarios {
        reporter.results.add_cell(&scenario.subject);
    }
    let options = args.replay_options();
    let replays = args
        .scenarios
        .iter()
        .map(|path| shell::replay(&options, path));
    let read = |path: &PathBuf| {
        let cause = |error| format!("cannot read the baseline {}: {error}", path.display());
        Baseline::read(path).map_err(|error| Exit::bad_input(cause(error)))
    };
    let baseline = args.baseline.as_ref().map(read).transpose()?;
    let saved = args.save_baseline.as_ref().filter(|path| path.exists());
    let mut saved = saved.map(read).transpose()?.unwrap_or_default();
    if args.check {
        let settings = Settings {
            mode: args.mode(),
            ..Settings::default()
        };
        for (scenario, replay) in scenarios.iter().zip(replays) {
            let trial = scenario.not_run(&settings, vec!["`--check` only checks the files".into()]);
            reporter.results.add_trial(&scenario.subject, trial, replay);
        }
        reporter.results.finish();
        return print(format_args!("{} scenarios are sound", scenarios.len()));
    }

    let mut settings = settings(args.mode())?;
    settings.state = args.state.clone();
    let (mut trials, mut is_halted) = (Vec::new(), false);
    for (scenario, replay) in scenarios.iter().zip(replays) {
        reporter.save()?;
        let mut trial = match is_halted {
            true => scenario.not_run(
                &settings,
                vec!["an earlier scenario failed on real devices".into()],
            ),
            false => scenario.run(&settings),
        };
        // Nobody knows what state the machine is in now, or who is reaching into it.
        is_halted |= !args.real.is_empty() && matches!(trial.verdict, Verdict::Failed(_));
        if let Some(baseline) = &baseline {
            baseline.judge(&mut trial, f64::from(args.slack) / 100.0);
        }
        saved.keep(&trial);
        reporter
            .results
            .add_trial(&scenario.subject, trial.clone(), replay);
        print(&trial)?;
        trials.push(trial);
    }
    reporter.conclude(&settings);
    if let Some(path) = &args.save_baseline {
        saved.write(path).map_err(cannot_write(path))?;
    }
    summarise(&trials)
}

/// Checks every file before any is run.
fn load(args: &Args, registry: &Registry) -> Result<Vec<Scenario>, Exit> {
    let (mut scenarios, mut reported) = (Vec::new(), HashSet::new());
    let mut problems = Vec::new();
    for path in &args.scenarios {
        match Scenario::load(path, registry) {
            Ok(scenario) => scenarios.push(scenario),
            Err(report) if reported.insert(report.file.clone()) => {
                problems.push(Exit::from(report))
            }
            Err(_) => {}
        }
    }
    if let Some(all) = problems.into_iter().reduce(Exit::and) {
        return Err(all);
    }
    let (mut names, keeps_times) = (
        HashSet::new(),
        args.baseline.is_some() || args.save_baseline.is_some(),
    );
    for Scenario { name, subject, .. } in &scenarios {
        if keeps_times && !names.insert(name) {
            let message = format!("a baseline cannot tell apart two scenarios called {name:?}");
            return Err(Exit::bad_input(message));
        }
        if let Some(real) = args
            .real
            .iter()
            .find(|real| subject.devices_of(real).is_empty())
        {
            let devices = subject
                .plan
                .wiring
                .devices
                .iter()
                .map(|device| &*device.name);
            let (cell, hint) = (&subject.plan.name, suggest(real, devices));
            let message = format!("`{cell}` has no bus, or device on one, called {real:?}; {hint}");
            return Err(Exit::bad_input(message));
        }
    }
    Ok(scenarios)
}

fn summarise(trials: &[Trial]) -> Result<(), Exit> {
    let count = |is: fn(&Verdict) -> bool| trials.iter().filter(|it| is(&it.verdict)).count();
    let failed = count(|verdict| matches!(verdict, Verdict::Failed(_)));
    let not_run = count(|verdict| matches!(verdict, Verdict::NotRun(_)));
    let passed = trials.len() - failed - not_run;
    print(format_args!(
        "{passed} passed, {failed} failed, {not_run} not run"
    ))?;
    (passed == trials.len()).then_some(()).ok_or(Exit::FAILED)
}
