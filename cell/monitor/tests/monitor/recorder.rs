use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use uniflow_control::{Command, Options, VirtualCell};
use uniflow_monitor::Monitor;

use crate::support::*;

fn cell(recorder: &str) -> (VirtualCell, Monitor) {
    virtual_cell(&format!(
        "
variables: {{ level: 0.0, open: false }}
sequences:
  tank:
    tasks:
      fill:
        steps:
          - {{ set: {{ vars.open: true, vars.level: 7.5 }} }}
          - {{ name: pour, delay: 2s }}
          - {{ name: await_empty, wait: '!vars.open', timeout: 1s }}
      spin: {{ steps: [{{ repeat: 500, steps: [{{ name: turn, delay: 1ms }}] }}] }}
monitor: {{ recorder: {recorder} }}"
    ))
}

fn events(trace: &str) -> Vec<Value> {
    json(trace)["traceEvents"].as_array().unwrap().clone()
}

#[track_caller]
fn named<'a>(events: &'a [Value], name: &str) -> &'a Value {
    let found = events.iter().find(|event| event["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {events:?}"))
}

fn files(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = entries.flatten().map(name).collect();
    names.sort();
    names
}

#[test]
fn a_trace_has_runs_steps_signals_and_the_alarm() {
    let (mut cell, monitor) = cell("{}");
    cell.run("tank.fill", "").unwrap();
    let events = events(&monitor.trace());
    let (run, pour) = (named(&events, "fill"), named(&events, "pour"));
    assert_eq!(
        (&run["dur"], &pour["dur"]),
        (&3_000_000.into(), &2_000_000.into())
    );
    assert_eq!(
        (&run["tid"], &run["args"]["outcome"]),
        (&pour["tid"], &"failed".into())
    );
    assert_eq!(named(&events, "await_empty")["args"]["timed_out"], true);
    assert_eq!(named(&events, "vars.level")["args"]["value"], 7.5);
    assert_eq!(named(&events, "vars.open")["args"]["value"], 1.0);
    assert_eq!(named(&events, "raised: tank timeout")["ts"], 3_000_000);
}

#[test]
fn only_the_newest_events_are_kept_whether_or_not_they_are_read() {
    let (mut cell, monitor) = cell("{ events: 100 }");
    cell.run("tank.fill", "").unwrap();
    named(&events(&monitor.trace()), "pour");
    cell.run("tank.spin", "").unwrap();
    let events = events(&monitor.trace());
    let steps = events.iter().filter(|event| event["cat"] == "step");
    assert!((90..=101).contains(&steps.count()));
    assert!(events.iter().all(|event| event["name"] != "pour"));
    assert_eq!(named(&events, "spin")["args"]["outcome"], "done");
}

#[test]
fn a_large_list_is_kept_as_its_length_wherever_it_goes() {
    let (mut cell, monitor) = virtual_cell(&format!(
        "
variables: {{ large: {:?}, small: [0, 0] }}
sequences:
  s:
    tasks:
      t:
        results: {{ all: any }}
        steps:
          - set: {{ 'vars.large[0]': 1, 'vars.small[0]': 1 }}
          - record: {{ all: '${{vars.large}}' }}
          - return: {{ all: '${{vars.large}}' }}",
        [7; 4000]
    ));
    let results = cell.run("s.t", "").unwrap().results.clone();
    assert!(results["all"].to_string().len() > 8000);
    let trace = monitor.trace();
    assert!(trace.len() < 4000, "{}", trace.len());
    named(&events(&trace), "vars.small = [1, 0]");
    assert_eq!(trace.matches("(a list of 4000)").count(), 4);
}

#[test]
fn a_flood_of_large_refusals_pushes_out_no_step_and_takes_little_room() {
    let (mut cell, monitor) = cell("{ events: 100 }");
    cell.start("tank.fill", "").unwrap();
    cell.advance(Duration::from_secs(1));
    for _ in 0..200 {
        cell.start(&"x".repeat(20_000), "").unwrap_err();
    }
    let trace = monitor.trace();
    assert_eq!(named(&events(&trace), "pour")["args"]["unfinished"], true);
    assert!(trace.len() < 200_000, "{}", trace.len());
}

#[test]
fn each_alarm_is_saved_and_only_old_traces_are_removed() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("traces");
    let (mut cell, monitor) = cell(&format!("{{ folder: {folder:?}, keep: 2 }}"));
    let saver = monitor.save_traces().unwrap();
    let saved = || sample(&monitor.metrics(None), "traces_total{outcome='saved'}");
    cell.run("tank.spin", "").unwrap();
    assert!(!folder.exists());

    for count in [1.0, 2.0] {
        cell.run("tank.fill", "").unwrap();
        until(|| saved() == Some(count));
        cell.command(Command::ResetAlarms).unwrap();
    }
    let before = files(&folder);
    fs::write(folder.join("keep-me.trace.json"), "").unwrap();
    // A shutdown does not wait for the aftermath, and does not lose the trace.
    cell.run("tank.fill", "").unwrap();
    drop(saver);

    let after = files(&folder);
    assert_eq!((after.len(), &after[0]), (3, &before[1]), "{after:?}");
    assert!(after[1].ends_with("Z-tank-timeout.trace.json"), "{after:?}");
    let events = events(&fs::read_to_string(folder.join(&after[1])).unwrap());
    let alarms = events
        .iter()
        .filter(|event| event["name"] == "raised: tank timeout");
    assert_eq!(alarms.count(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_counted_and_stops_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // The next trace is written through this link, to a device that has no space left.
    std::os::unix::fs::symlink("/dev/full", folder.path().join(".partial")).unwrap();
    let (mut cell, monitor) = cell(&format!("{{ folder: {:?} }}", folder.path()));
    let _saver = monitor.save_traces().unwrap();
    for (outcome, left) in [("failed", 0), ("saved", 1)] {
        cell.run("tank.fill", "").unwrap();
        let series = format!("traces_total{{outcome='{outcome}'}}");
        until(|| sample(&monitor.metrics(None), &series) == Some(1.0));
        assert_eq!(files(folder.path()).len(), left);
        cell.command(Command::ResetAlarms).unwrap();
    }
}

#[test]
fn traces_go_to_the_state_folder_that_the_cell_is_given() {
    let home = tempfile::tempdir().unwrap();
    let plan =
        check("sequences: { tank: { tasks: { burst: { steps: [{ fail: bang }] } } } }").unwrap();
    let mut options = Options {
        state: Some(home.path().into()),
        ..Options::default()
    };
    let monitor = Monitor::new(&plan);
    monitor.attach(&mut options);
    let saver = monitor.save_traces().unwrap();
    let mut cell = VirtualCell::new(plan.clone(), plan.rig(), options);
    cell.run("tank.burst", "").unwrap();
    drop(saver);
    assert_eq!(files(&home.path().join("traces")).len(), 1);
}
