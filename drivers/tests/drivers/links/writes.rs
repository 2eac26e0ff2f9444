//! What is said of a write that something interrupts, and making single outputs safe.

use serde_json::json;
use uniflow_drivers::*;
use uniflow_value::code;

use super::support::*;

fn valves() -> Bench {
    let signals = json!({
        "a": { "coil": 0, "safe": false },
        "b": { "coil": 1, "safe": false },
        "c": { "coil": 2, "safe": false },
        "grip": { "coil": 3, "safe": "keep" },
    });
    let link =
        json!({ "modbus_rtu": { "port": "/nonexistent/tty", "baud": 115200 }, "scan": "10s" });
    bench(bus(link), io(signals))
}

fn switch_on(bench: &mut Bench, signal: usize) -> CommandId {
    let (id, value) = (bench.id(), true.into());
    bench.send(Command::Write { id, signal, value });
    id
}

fn make_safe(bench: &mut Bench, outputs: &[usize]) -> CommandId {
    let (id, outputs) = (bench.id(), outputs.to_vec());
    bench.send(Command::MakeSafe { id, outputs });
    id
}

fn states(bench: &Bench) -> [bool; 4] {
    ["a", "b", "c", "grip"].map(|name| bench.get(name) == true.into())
}

#[test]
fn only_the_outputs_that_are_named_are_made_safe_and_in_that_order() {
    let mut bench = valves();
    for name in ["a", "b", "c", "grip"] {
        bench.write(name, true).unwrap();
    }
    let id = make_safe(&mut bench, &[2, 3, 0]);
    bench.finish(id).unwrap();
    assert_eq!(writes(&bench)[4..], [[5, 0, 2, 0, 0], [5, 0, 0, 0, 0]]);
    assert_eq!(states(&bench), [false, true, false, true]);
    assert_eq!(bench.signal("a"), Some(false.into()));
}

#[test]
fn making_an_output_safe_ends_the_writes_to_it_and_overtakes_the_others() {
    let mut bench = valves();
    let [a, b] = [0, 1].map(|signal| switch_on(&mut bench, signal));
    make_safe(&mut bench, &[1]);
    assert_eq!(bench.finish(b).unwrap_err().code, code::STOPPED);
    bench.finish(a).unwrap();
    assert_eq!(writes(&bench), [[5, 0, 1, 0, 0], [5, 0, 0, 0xFF, 0]]);
}

#[test]
fn an_output_to_be_made_safe_stays_pending_through_a_lost_link() {
    let mut bench = valves();
    bench.write("a", true).unwrap();
    bench.inject(LinkFault::Unplugged);
    let id = make_safe(&mut bench, &[0]);
    bench.wait(ms(5000));
    assert_eq!(
        (bench.outcome(id), bench.port().unconfirmed()),
        (None, vec![0])
    );
    bench.clear_faults();
    bench.finish(id).unwrap();
    assert_eq!(
        (states(&bench), bench.port().unconfirmed()),
        ([false; 4], vec![])
    );
}

#[test]
fn a_second_output_does_not_wait_for_the_scan_that_confirms_the_first() {
    let signals = json!({
        "a": { "coil": 0, "safe": false },
        "b": { "coil": 1, "safe": false },
        "far": { "input_register": 0 },
        "further": { "input_register": 100 },
    });
    let mut bench = bench(rtu(), io(signals));
    let first = make_safe(&mut bench, &[0]);
    bench.until(|bench| writes(bench).len() == 1 && bench.sent().last().unwrap()[1] < 5);
    let (sent, second) = (bench.sent().len(), make_safe(&mut bench, &[1]));
    bench.finish(first).and(bench.finish(second)).unwrap();
    assert_eq!(bench.sent()[sent][1..6], [5, 0, 1, 0, 0]);
}

#[test]
fn a_write_that_the_device_took_is_done_or_says_so_whenever_it_is_interrupted() {
    let interruptions: [fn(&mut Bench); 3] = [
        |bench| bench.send(Command::Safe(99)),
        |bench| _ = make_safe(bench, &[0]),
        |bench| bench.inject(LinkFault::Unplugged),
    ];
    for (kind, interrupt) in interruptions.into_iter().enumerate() {
        for delay in 0..20 {
            let mut bench = valves();
            bench.inject(LinkFault::Late(ms(4)));
            bench.inject(LinkFault::Late(ms(20)));
            let id = switch_on(&mut bench, 0);
            bench.wait(ms(delay));
            interrupt(&mut bench);
            let result = bench.finish(id);
            let is_sent = writes(&bench).contains(&vec![5, 0, 0, 0xFF, 0]);
            match result {
                Ok(_) => assert!(is_sent),
                // Only a link that closes before the reply leaves it open.
                Err(fault) if is_sent => assert!(
                    kind == 2 && delay < 10 && fault.message.contains("may have taken it"),
                    "{kind} {delay} {fault}"
                ),
                Err(_) => {}
            }
        }
    }
}

#[test]
fn a_write_that_is_overtaken_and_gets_no_reply_is_not_sent_again() {
    let mut bench = bench(
        rtu(),
        io(json!({ "a": { "coil": 0, "safe": false, "repeat": true } })),
    );
    bench.inject(LinkFault::Lost);
    let id = switch_on(&mut bench, 0);
    bench.wait(ms(50));
    bench.command(Command::Safe).unwrap();
    assert!(
        bench
            .finish(id)
            .unwrap_err()
            .message
            .contains("may have taken it")
    );
    assert_eq!(writes(&bench), [[5, 0, 0, 0xFF, 0], [5, 0, 0, 0, 0]]);
}

#[test]
fn a_reply_that_is_not_the_writes_copy_is_settled_by_reading_back() {
    for (link, repeat) in [(tcp(), false), (rtu(), false), (rtu(), true)] {
        let signals = json!({ "speed": { "holding_register": 13, "safe": 0, "repeat": repeat } });
        let mut bench = bench(link, io(signals));
        bench.set("odd_replies", true);
        bench.write("speed", 90).unwrap();
        bench.rig().set_world(|_, io| {
            let speed = io.get(0, "speed").unwrap().as_i64().unwrap();
            io.set(0, "speed", speed.min(100).into()).unwrap();
        });
        let fault = bench.write("speed", 108).unwrap_err();
        assert!(fault.message.contains("kept 100"), "{fault}");
        bench.command(Command::Safe).unwrap();
        assert!(bench.now() < ms(200), "nothing has waited for a timeout");
    }
}

#[test]
fn a_device_that_is_busy_after_a_write_is_waited_for_as_long_as_its_timeout() {
    let link = bus(json!({ "modbus_tcp": { "address": "localhost" }, "timeout": "2s" }));
    let mut bench = bench(
        link,
        io(json!({ "target": { "holding_register": 0, "safe": "keep" } })),
    );
    bench.wait(ms(15));
    bench.inject(LinkFault::Late(ms(0)));
    bench
        .rig()
        .inject("bus", LinkFault::Exception(6), 50)
        .unwrap();
    bench.write("target", 40).unwrap();
    assert_eq!(
        (bench.health(), bench.signal("target")),
        (&Health::Up, Some(40.into()))
    );
}
