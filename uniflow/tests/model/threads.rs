//! Pumps on their own threads.

use crate::rig::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use uniflow::{PumpThread, RemoteFlow, WaitError};

/// Waits for its flow, a gate, to open.
struct Pass;

impl Task for Pass {
    type Flow = Signal<bool>;

    fn entry(&mut self, cx: &mut Cx<Signal<bool>>) -> Step<Self> {
        cx.describe("at the gate");
        wait_until(|_, cx: &mut Cx<Signal<bool>>| cx.flow.get(), finish)
    }
}

type Gate = RemoteFlow<Signal<bool>>;

fn gate() -> (PumpThread, Gate) {
    Pump::spawn(|| {
        let mut pump = Pump::new();
        pump.observe(Silent);
        let gate = pump.remote(&pump.add("gate", Signal::new(false)));
        (pump, gate)
    })
}

fn open(pump: &PumpThread, gate: &Gate) {
    let id = gate.id();
    pump.post(move |pump| {
        pump.get_flow::<Signal<bool>>(id)
            .unwrap()
            .borrow()
            .set(true)
    })
    .unwrap();
}

#[test]
fn another_thread_starts_watches_and_blocks() {
    let (pump, gate) = gate();
    let run = gate.start(Pass).unwrap();
    assert_eq!(gate.start(Pass).unwrap_err().code, code::BUSY);
    let status = gate.status().unwrap();
    assert_eq!(
        (status.run, status.place.to_string()),
        (run.id(), "gate.Pass.entry".into())
    );
    assert_eq!(status.description.as_deref(), Some("at the gate"));
    assert_eq!(run.wait(ms(1)), Err(WaitError::Timeout));
    assert_eq!(
        [gate.wait_idle(ms(1)), pump.wait_idle(ms(1))],
        [Err(WaitError::Timeout); 2]
    );
    open(&pump, &gate);
    assert_eq!(
        [gate.wait_idle(PATIENCE), pump.wait_idle(PATIENCE)],
        [Ok(()); 2]
    );
    assert!(gate.is_idle());
    assert_eq!(run.outcome(), Some(&Outcome::Done));
    drop(pump);
    assert_eq!(gate.start(Pass).unwrap_err().code, code::STOPPING);
}

#[test]
fn a_run_and_a_reply_can_be_awaited_from_tokio() {
    let (pump, gate) = gate();
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(async {
            let run = gate.post_start(Pass).unwrap().await.unwrap().unwrap();
            let ended = tokio::spawn(run.into_future());
            tokio::task::yield_now().await;
            open(&pump, &gate);
            assert_eq!(ended.await.unwrap(), Outcome::Done);
        });
}

#[test]
fn a_step_waits_for_a_run_on_another_pump() {
    let (pump, gate) = gate();
    let theirs = gate.start(Pass).unwrap();
    let mut rig = Rig::with(Config::default());
    let ours = rig.go(script(move |_| join_all([theirs.clone()], finish)));
    rig.round();
    open(&pump, &gate);
    assert!(rig.run_until(PATIENCE, |_| ours.outcome() == Some(&Outcome::Done)));
}

#[test]
fn blocking_on_the_pump_thread_is_an_error_and_not_a_deadlock() {
    let rig = Rig::new();
    let (gate, run) = (
        rig.remote(&rig.add("gate", Signal::new(false))),
        rig.go(endless()),
    );
    assert_eq!(run.wait(PATIENCE), Err(WaitError::OnPumpThread));
    assert_eq!(
        rig.handle().wait_idle(PATIENCE),
        Err(WaitError::OnPumpThread)
    );
    assert_eq!(
        rig.handle().post(|_| ()).unwrap().wait(PATIENCE),
        Err(WaitError::OnPumpThread)
    );
    assert_eq!(gate.start(Pass).unwrap_err().code, code::INVALID);
}

#[test]
fn a_watchdog_sees_a_stalled_round_and_queries_do_not_wait_for_it() {
    let (pump, gate) = gate();
    let ((entered, stalled), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    pump.post(move |_| (entered.send(()), released.recv()))
        .unwrap();
    stalled.recv_timeout(PATIENCE).unwrap();
    thread::sleep(ms(20));
    assert!(pump.round_time() >= ms(20));
    assert!(gate.is_idle());
    drop(release);
    let handle = pump.clone();
    drop(pump);
    assert_eq!(handle.round_time(), Duration::ZERO);
}

#[test]
fn a_watchdog_sees_a_wake_that_gets_no_round() {
    let mut pump = Pump::new();
    let handle = pump.handle();
    pump.run_for(ms(1));
    thread::sleep(ms(20));
    assert_eq!(handle.stall_time(), Duration::ZERO);
    for ring in [uniflow::Handle::wake, |handle: &uniflow::Handle| {
        handle.set_time(ms(1))
    }] {
        ring(&handle);
        thread::sleep(ms(20));
        assert!(handle.stall_time() >= ms(20));
        pump.round();
        assert_eq!(handle.stall_time(), Duration::ZERO);
    }
}

#[test]
fn a_watchdog_sees_a_pump_that_is_held_up_between_rounds() {
    let mut pump = Pump::new();
    let handle = pump.handle();
    pump.run_until(PATIENCE, |_| {
        thread::sleep(ms(20));
        assert!(handle.round_time().is_zero() && handle.stall_time() >= ms(20));
        true
    });
}

#[test]
fn a_pump_that_sleeps_is_not_stalled() {
    let (pump, _gate) = gate();
    pump.post(|_| ()).unwrap().wait(PATIENCE).unwrap();
    let began = std::time::Instant::now();
    while !pump.stall_time().is_zero() {
        assert!(began.elapsed() < PATIENCE);
        thread::yield_now();
    }
}

#[test]
fn no_wake_is_lost_whether_the_pump_sleeps_or_spins() {
    for spin in [Duration::ZERO, Duration::from_micros(20)] {
        let (input, (echo, echoes)) = (Arc::new(AtomicU32::new(0)), mpsc::channel());
        let latched = input.clone();
        let (pump, ()) = Pump::spawn(move || {
            let (mut pump, seen) = (
                Pump::with(Config {
                    spin,
                    ..Config::default()
                }),
                Signal::new(0),
            );
            pump.before_round(move |_| {
                if seen.set(latched.load(Relaxed)) {
                    echo.send(seen.get()).unwrap();
                }
            });
            (pump, ())
        });
        for number in 1..=2000 {
            input.store(number, Relaxed);
            pump.wake();
            assert_eq!(echoes.recv_timeout(PATIENCE), Ok(number));
        }
    }
}
