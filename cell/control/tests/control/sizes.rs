//! Large files and cells. One whose cost grew with the square of its size would take hours here.

use uniflow_control::*;
use uniflow_file::Source;

use crate::shop::*;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn thousands_of_warnings_come_and_go_at_once() {
    let rules = lines(5000, |n| {
        format!("  r{n}: {{ when: io.part, warning: Look }}")
    });
    let mut shop = Shop::unhomed(&format!("rules:\n{rules}"));
    shop.input("part", true);
    assert_eq!(shop.alarms()[4999], "r4999:r4999");
    shop.input("part", false);
    assert_eq!(
        (shop.alarms(), shop.signal("cell.warning")),
        (vec![], Some(false.into()))
    );
}

#[test]
fn a_task_that_reaches_thousands_of_outputs_can_be_called_thousands_of_times() {
    let signals = lines(4000, |n| {
        format!("      o{n}: {{ coil: {n}, safe: false }}")
    });
    let sets = lines(4000, |n| format!("          - set: {{ io.o{n}: true }}"));
    let calls = lines(2000, |n| {
        format!(
            "          - {{ run: all, timeout: 1s, retry: 1 }}\n          - {{ run: io.set, args: {{ o{n}: false }} }}"
        )
    });
    let file = format!(
        "buses: {{ plc: {{ modbus_tcp: {{ address: '127.0.0.1:1' }} }} }}
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals:
{signals}sequences:
  s:
    tasks:
      all:
        steps:
{sets}      often:
        steps:
{calls}"
    );
    assert_eq!(
        plan_in(&crate::shop::registry(), &file).flows[1].tasks[1]
            .steps
            .len(),
        4000
    );
}

#[test]
fn templates_that_multiply_a_few_huge_steps_are_refused() {
    let fields = lines(20_000, |n| format!("              f{n}: {n}"));
    let uses = lines(20_000, |n| format!("  s{n}: {{ template: big }}"));
    let file = format!(
        "templates:\n  big:\n    tasks:\n      t:\n        steps:\n          - record:\n{fields}sequences:\n{uses}"
    );
    let report = crate::shop::registry()
        .check(&Source::new("big.yaml", file))
        .unwrap_err();
    assert!(
        report.problems[0].message.contains("templates expanded"),
        "{report}"
    );
}

#[test]
fn axes_that_are_at_home_home_together_and_again_on_a_full_bus() {
    for (baud, axes) in [(115_200, 16), (19_200, 6), (9600, 3)] {
        let axis = "driver: leadshine_icl, bus: rs485, pulses_per_mm: 500, limits: [0, 400]";
        let devices = lines(axes, |n| format!("  x{n}: {{ {axis}, unit: {} }}", n + 1));
        let all = |task| {
            let runs = (0..axes).map(|n| format!("{{ run: x{n}.{task} }}"));
            format!("{{ all: [{}] }}", runs.collect::<Vec<_>>().join(", "))
        };
        let steps = task(&format!("steps: [{}, {}]", all("enable"), all("home")));
        let bus = format!("{{ modbus_rtu: {{ port: /nonexistent/rs485, baud: {baud} }} }}");
        let file = format!("buses: {{ rs485: {bus} }}\ndevices:\n{devices}\n{steps}");
        let mut cell = VirtualCell::simple(plan_in(&crate::shop::registry(), &file));
        for _ in 0..2 {
            let record = cell.run("s.t", "").unwrap();
            assert_eq!(record.outcome, Outcome::Done, "{baud}: {}", record.message);
        }
    }
}

#[test]
fn more_outputs_than_a_link_takes_at_once_are_refused_before_any_is_set() {
    let signals = lines(1025, |n| {
        format!("      o{n}: {{ coil: {}, safe: false }}", n + 10)
    });
    let all = Vec::from_iter((0..1025).map(|n| format!("o{n}: true"))).join(", ");
    let bank = format!(
        "  bank:\n    driver: modbus_io\n    bus: plc\n    unit: 2\n    signals:\n{signals}"
    );
    let step = format!(
        "steps: [{{ set: {{ {} }} }}]  # at most 1024",
        all.replace('o', "bank.o")
    );
    crate::checker::finds_marked(&format!("{DEVICES}{bank}{}", task(&step)));

    let mut shop = Shop::unhomed(&bank);
    assert_eq!(
        shop.run("bank.set", &format!("{{{all}}}")).unwrap().code,
        "out_of_range"
    );
    shop.advance(ms(1000));
    assert_eq!(shop.rig().get("bank", "o0").unwrap(), false.into());
}
