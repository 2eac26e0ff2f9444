use std::time::Duration;

use uniflow::prelude::*;
use uniflow_control::{Command, Options, PackMl, State};
use uniflow_drivers::LinkFault;
use uniflow_monitor::Monitor;

use crate::support::*;

const PRESS: &str = "
buses:
  plc: { modbus_tcp: { address: '192.0.2.10:502' }, scan: 10ms }
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals: { part: { discrete_input: 0 }, air: { input_register: 0 } }
variables: { dwell: 2.0, label: hello }
cycle: press.make
sequences:
  press:
    tasks:
      make:
        steps:
          - { name: dwell, delay: '${vars.dwell}' }
          - { name: count, count: good }
      slow_down: { steps: [{ set: { vars.dwell: 2.1 } }] }
      scrap: { steps: [{ count: rejected }] }
      fetch: { steps: [{ name: await_part, wait: io.part, timeout: 5s }] }
      race:
        steps: [{ name: either, any: [{ name: quick, delay: 1s }, { name: slow, delay: 9s }] }]
  line:
    tasks:
      feed: { steps: [{ run: press.fetch }] }
monitor:
  export: [io.air, io.part, vars.dwell]
";

const DWELL: &str = "{flow='press',step='dwell',task='make'}";

#[test]
fn known_series_exist_at_zero_from_the_start() {
    let (_cell, monitor) = virtual_cell(PRESS);
    let zeros = [
        &*format!("step_duration_seconds_count{DWELL}"),
        &format!("step_timeouts_total{DWELL}"),
        "step_duration_seconds_count{flow='press',step='slow',task='race/slow'}",
        "runs_total{flow='press',outcome='failed',task='make'}",
        "task_duration_seconds_count{flow='press',task='make'}",
        "bus_errors_total{bus='plc',device='io',kind='timeout'}",
        "alarms_raised_total{severity='alarm',source='io'}",
        "parts_total{result='good'}",
        "state_seconds_total{state='execute'}",
        "cycle_duration_seconds_count",
        "refusals_total{code='busy'}",
        "jobs_total{outcome='failed'}",
    ];
    expect(&monitor, &zeros.map(|series| (series, 0.0)));
    assert!(!monitor.metrics(None).contains("flow=\"cell\""));
}

#[test]
fn a_two_second_step_is_seen_to_get_five_percent_slower() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    let sum = format!("step_duration_seconds_sum{DWELL}");
    cell.run("press.make", "").unwrap();
    expect(&monitor, &[(&sum, 2.0)]);
    for task in ["press.slow_down", "press.make", "press.scrap"] {
        cell.run(task, "").unwrap();
    }
    let samples = [
        (&*sum, 4.1),
        ("runs_total{flow='press',outcome='done',task='make'}", 2.0),
        ("task_duration_seconds_sum{flow='press',task='make'}", 4.1),
        ("cycle_duration_seconds_sum", 4.1),
        ("parts_total{result='good'}", 2.0),
        ("parts_total{result='rejected'}", 1.0),
        ("flow_runs{flow='press'}", 0.0),
    ];
    expect(&monitor, &samples);
}

#[test]
fn a_timeout_is_a_failed_run_and_an_alarm_until_it_is_reset() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    cell.run("press.fetch", "").unwrap();
    let standing = "alarm_standing{code='timeout',severity='alarm',source='press'}";
    let samples = [
        (
            "step_timeouts_total{flow='press',step='await_part',task='fetch'}",
            1.0,
        ),
        (
            "runs_total{flow='press',outcome='failed',task='fetch'}",
            1.0,
        ),
        (
            "task_duration_seconds_count{flow='press',task='fetch'}",
            0.0,
        ),
        ("alarms{severity='alarm'}", 1.0),
        (standing, 1.0),
    ];
    expect(&monitor, &samples);

    cell.command(Command::ResetAlarms).unwrap();
    let raised = "alarms_raised_total{severity='alarm',source='press'}";
    let samples = [
        ("alarms{severity='alarm'}", 0.0),
        (standing, 0.0),
        (raised, 1.0),
    ];
    expect(&monitor, &samples);
}

#[test]
fn the_loser_of_a_race_is_no_cancelled_run() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    cell.run("press.race", "").unwrap();
    let text = monitor.metrics(None);
    let ended = |line: &&str| line.starts_with("uniflow_runs_total") && !line.ends_with(" 0");
    let ended: Vec<_> = text.lines().filter(ended).collect();
    let done = r#"uniflow_runs_total{flow="press",outcome="done",task="race"} 1"#;
    assert_eq!(ended, [done]);
}

#[test]
fn only_the_flow_that_should_be_getting_on_ages() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    let age = |flow| {
        let series = format!("flow_step_age_seconds{{flow='{flow}'}}");
        sample(&monitor.metrics(None), &series).unwrap()
    };
    let flow = || "line".into();
    cell.start("line.feed", "").unwrap();
    cell.advance(Duration::from_secs(1));
    until(|| age("press") > 0.01);
    assert_eq!((age("line"), age("io")), (0.0, 0.0));

    cell.command(Command::HoldFlow { flow: flow() }).unwrap();
    assert_eq!(age("press"), 0.0);
    cell.command(Command::UnholdFlow { flow: flow() }).unwrap();
    until(|| age("press") > 0.01);
    cell.advance(Duration::from_secs(9));
    assert_eq!((age("line"), age("press")), (0.0, 0.0));
}

#[test]
fn time_passes_in_the_present_state_only_and_with_no_event() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    let seconds = |state| {
        let series = format!("state_seconds_total{{state='{state}'}}");
        sample(&monitor.metrics(None), &series).unwrap()
    };
    until(|| seconds("stopped") > 0.01);
    cell.command(PackMl::Abort).unwrap();
    assert!(cell.run_until(PATIENCE, |cell| cell.state() == State::Aborted));
    let (stopped, aborted) = (seconds("stopped"), seconds("aborted"));
    until(|| seconds("aborted") > aborted + 0.05);
    assert_eq!(seconds("stopped"), stopped);
    let states = [
        ("state{state='aborted'}", 1.0),
        ("state{state='stopped'}", 0.0),
    ];
    expect(&monitor, &states);
}

#[test]
fn bus_errors_are_counted_by_kind_and_left_out_of_the_round_trip() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    for fault in [LinkFault::Lost, LinkFault::Exception(4)] {
        cell.rig().inject("io", fault, 1).unwrap();
        cell.advance(Duration::from_secs(5));
    }
    let totals = monitor.link_totals(0);
    assert!(totals.requests > 100 && totals.errors == 2, "{totals:?}");
    let requests = totals.requests as f64;
    let samples = [
        (
            "bus_errors_total{bus='plc',device='io',kind='timeout'}",
            1.0,
        ),
        (
            "bus_errors_total{bus='plc',device='io',kind='exception'}",
            1.0,
        ),
        ("bus_requests_total{bus='plc',device='io'}", requests),
        (
            "bus_request_duration_seconds_count{bus='plc',device='io'}",
            requests - 2.0,
        ),
    ];
    expect(&monitor, &samples);
}

#[test]
fn a_round_trip_of_200_microseconds_has_a_narrow_bucket() {
    let (monitor, mut options) = (Monitor::new(&check(PRESS).unwrap()), Options::default());
    monitor.attach(&mut options);
    let links = options.link_observer.unwrap();
    links.stood(0, Duration::from_millis(250));
    let stood = "device_done_seconds_sum{bus='plc',device='io'}";
    expect(&monitor, &[(stood, 0.25)]);
    links.transaction(0, Duration::from_micros(200), None);
    let bucket =
        |le| format!("bus_request_duration_seconds_bucket{{bus='plc',device='io',le='{le}'}}");
    expect(
        &monitor,
        &[(&bucket("0.00015"), 0.0), (&bucket("0.0002"), 1.0)],
    );
}

#[test]
fn a_stale_signal_has_no_value_and_its_device_is_down() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    cell.rig().set("io", "air", 6.into()).unwrap();
    cell.rig().set("io", "part", true.into()).unwrap();
    cell.advance(Duration::from_secs(1));
    let samples = [
        ("signal{signal='io.air'}", 6.0),
        ("signal{signal='io.part'}", 1.0),
        ("signal{signal='vars.dwell'}", 2.0),
        ("device_up{device='io'}", 1.0),
    ];
    expect(&monitor, &samples);

    cell.rig().inject("io", LinkFault::Unplugged, 1).unwrap();
    cell.advance(Duration::from_secs(10));
    let samples = [
        ("signal_fresh{signal='io.air'}", 0.0),
        ("device_up{device='io'}", 0.0),
        ("device_state{device='io',state='down'}", 1.0),
    ];
    expect(&monitor, &samples);
    assert_eq!(
        sample(&monitor.metrics(None), "signal{signal='io.air'}"),
        None
    );
}

#[test]
fn a_callers_text_makes_no_series() {
    let (mut cell, monitor) = virtual_cell(PRESS);
    let before = monitor.metrics(None).lines().count();
    for n in 0..50 {
        cell.start(&format!("stranger{n}.make"), "").unwrap_err();
    }
    expect(&monitor, &[("refusals_total{code='unknown_flow'}", 50.0)]);
    assert_eq!(monitor.metrics(None).lines().count(), before);
}

#[test]
fn names_that_run_together_stay_apart() {
    let (mut cell, monitor) = virtual_cell(
        "sequences:
          axis: { tasks: { ab: { steps: [{ name: go, delay: 1s }] } } }
          axisa: { tasks: { b: { steps: [{ name: go, delay: 2s }] } } }",
    );
    cell.run("axis.ab", "").unwrap();
    cell.run("axisa.b", "").unwrap();
    let samples = [
        (
            "step_duration_seconds_sum{flow='axis',step='go',task='ab'}",
            1.0,
        ),
        (
            "step_duration_seconds_sum{flow='axisa',step='go',task='b'}",
            2.0,
        ),
    ];
    expect(&monitor, &samples);
}

/// A pump with no cell on it, for events that only Rust code causes.
fn bare_pump(mut pump: Pump) -> (Pump, Monitor) {
    let (monitor, mut options) = (Monitor::new(&Default::default()), Options::default());
    monitor.attach(&mut options);
    let mut observer = options.observers.remove(0);
    pump.observe(move |event: &uniflow::Event| observer.event(event));
    (pump, monitor)
}

#[test]
fn steps_that_are_named_without_end_share_one_series() {
    struct Count(usize);
    impl Task for Count {
        type Flow = ();
        fn entry(&mut self, cx: &mut Cx<()>) -> Step<Self> {
            self.0 += 1;
            match self.0 {
                10_050 => done(),
                n => next(Self::entry).named(cx.name(&format!("step{n}"))),
            }
        }
    }
    let (mut pump, monitor) = bare_pump(Pump::manual());
    let flow = pump.add("counter", ());
    let run = pump.start(&flow, Count(0)).unwrap();
    pump.finish(&run);
    let other = "step_duration_seconds_count{flow='(other)',step='(other)',task='(other)'}";
    expect(&monitor, &[(other, 50.0)]);
}

#[test]
fn jobs_rounds_slow_steps_and_panics_are_counted() {
    struct Work(Option<uniflow::Job<u8>>);
    impl Task for Work {
        type Flow = ();
        fn entry(&mut self, cx: &mut Cx<()>) -> Step<Self> {
            let job = self.0.get_or_insert_with(|| cx.job("add", |_| Ok(2)));
            if job.is_pending() {
                return wait();
            }
            std::thread::sleep(Duration::from_millis(200));
            next(Self::crash)
        }
    }
    impl Work {
        fn crash(&mut self, _: &mut Cx<()>) -> Step<Self> {
            panic!("on purpose")
        }
    }
    let (mut pump, monitor) = bare_pump(Pump::new());
    let flow = pump.add("worker", ());
    let run = pump.start(&flow, Work(None)).unwrap();
    pump.finish(&run);
    let samples = [
        ("jobs_total{outcome='done'}", 1.0),
        ("job_duration_seconds_count", 1.0),
        ("pump_events_total{event='panicked'}", 1.0),
        (
            "runs_total{flow='worker',outcome='failed',task='Work'}",
            1.0,
        ),
    ];
    expect(&monitor, &samples);
    let text = monitor.metrics(None);
    for (series, least) in [
        ("slow_steps_total{flow='worker'}", 1.0),
        ("pump_events_total{event='slow_round'}", 1.0),
        ("round_duration_seconds_sum", 0.2),
        ("flow_pump_seconds_total{flow='worker'}", 0.2),
    ] {
        assert!(sample(&text, series).unwrap() >= least, "{series}");
    }
}

#[test]
fn mistakes_in_the_section_are_reported_with_their_cause() {
    let rest = PRESS.split_once("monitor:").unwrap().0;
    for (section, cause) in [
        ("{ export: [io.aire] }", "did you mean `io.air`?"),
        ("{ export: [vars.label] }", "`vars.label` holds text"),
        ("{ exports: [io.air] }", "did you mean `export`?"),
        (
            "{ recorder: { folder: ~/traces } }",
            "must be an absolute path",
        ),
        ("{ recorder: { events: 0 } }", "from 100 to 100000"),
        ("{ recorder: { keep: 5000 } }", "from 0 to 1000"),
    ] {
        let report = check(&format!("{rest}monitor: {section}")).unwrap_err();
        assert!(report.to_string().contains(cause), "{report}");
    }
    check(&format!("{rest}monitor:\n")).unwrap();
}
