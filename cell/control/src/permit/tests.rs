use uniflow_plan::State::{self, *};

use super::*;

const RUNNING: &[State] = &[Starting, Execute, Suspended, Completing];
const DRIVERS: [Driver; 5] = [
    Driver::Client,
    Driver::Program,
    Driver::Rule(RUNNING),
    Driver::Rule(&[Execute, Held]),
    Driver::Rule(&[Stopped]),
];

fn calm(state: State) -> Situation {
    Situation {
        state,
        activity: Activity::Active,
        is_making_safe: false,
        is_armed: true,
        guard_is_open: false,
        stop_stands: false,
    }
}

fn plain(driver: Driver) -> Actuator {
    Actuator {
        driver,
        is_halted: false,
        was_set_in_hold: false,
        ends_with_halt: false,
        stays_on_stop: false,
        stays_on_hold: false,
    }
}

fn bits<const N: usize>() -> impl Iterator<Item = [bool; N]> {
    (0..1 << N).map(|number: usize| std::array::from_fn(|bit| number >> bit & 1 == 1))
}

fn every_situation() -> impl Iterator<Item = Situation> {
    let activities = [Activity::Active, Activity::Inactive, Activity::Closing];
    let pairs = State::ALL
        .iter()
        .flat_map(move |state| activities.map(|activity| (*state, activity)));
    pairs.flat_map(|(state, activity)| {
        bits().map(
            move |[is_making_safe, is_armed, guard_is_open, stop_stands]| Situation {
                state,
                activity,
                is_making_safe: is_making_safe && state == Stopping,
                is_armed,
                guard_is_open,
                stop_stands,
            },
        )
    })
}

/// Holds `row` against a table with a line for every state.
#[track_caller]
fn assert_table(table: &str, row: impl Fn(State) -> String) {
    let lines: Vec<_> = table.trim().lines().map(str::split_whitespace).collect();
    assert_eq!(lines.len(), State::ALL.len());
    for mut words in lines {
        let state = State::from_name(words.next().unwrap()).unwrap();
        assert_eq!(row(state), Vec::from_iter(words).join(" "), "in {state}");
    }
}

/// `+` is on, `k` keep, `p` parked and `-` off. Each word has a letter for each of [`DRIVERS`].
/// The words are: as it is; with a guard open; halted; with `on_hold: keep` and a guard open;
/// set in the hold; not armed; not active.
#[test]
fn every_state_gives_every_driver_its_permit() {
    let table = "
        stopped       ++--+  -----  pp--p  kk--k  ++--+  ++--k  ++---
        resetting     ++---  -----  pp---  kk---  ++---  ++---  ++---
        idle          ++---  -p---  pp---  kk---  ++---  +k---  ++---
        starting      +++k-  -----  pppk-  kkkk-  +++k-  ++kk-  ++---
        execute       ++++-  pppp-  ppp+-  kkkk-  ++++-  ++kk-  ++---
        holding       pppkp  ppppp  pppkp  kkkkk  ++pkp  pppkp  pp---
        held          ppp+p  ppppp  ppp+p  kkkkk  ++p+p  pppkp  pp---
        unholding     ++++-  pppp-  ppp+-  kkkk-  ++++-  ++kk-  ++---
        suspending    ++kpp  ppppp  ppppp  kkkkk  ++kpp  ++kpp  ++---
        suspended     +++pp  ppppp  ppppp  kkkkk  +++pp  ++kpp  ++---
        unsuspending  ++++-  pppp-  ppp+-  kkkk-  ++++-  ++kk-  ++---
        completing    +++--  -----  ppp--  kkk--  +++--  ++k--  ++---
        completed     ++---  -----  pp---  kk---  ++---  ++---  ++---
        stopping      ++--k  -----  pp--p  kk--k  ++--k  ++--k  ++---
        aborting      -----  -----  -----  -----  -----  -----  -----
        aborted       -----  -----  -----  -----  -----  -----  -----
        clearing      ++--k  -----  pp--p  kk--k  ++--k  ++--k  ++---";
    let changes: [fn(&mut Situation, &mut Actuator); 7] = [
        |_, _| {},
        |cell, _| cell.guard_is_open = true,
        |_, actuator| actuator.is_halted = true,
        |cell, actuator| (cell.guard_is_open, actuator.stays_on_hold) = (true, true),
        |_, actuator| actuator.was_set_in_hold = true,
        |cell, _| cell.is_armed = false,
        |cell, _| cell.activity = Activity::Inactive,
    ];
    assert_table(table, |state| {
        let word = |change: fn(&mut Situation, &mut Actuator)| {
            String::from_iter(DRIVERS.map(|driver| {
                let (mut cell, mut actuator) = (calm(state), plain(driver));
                change(&mut cell, &mut actuator);
                match permit(cell, actuator) {
                    Permit::On => '+',
                    Permit::Keep => 'k',
                    Permit::Parked => 'p',
                    Permit::Off(_) => '-',
                }
            }))
        };
        changes.map(word).join(" ")
    });
}

#[test]
fn no_situation_leaves_on_what_a_promise_says_is_off() {
    for cell in every_situation() {
        for (
            driver,
            [
                is_halted,
                was_set_in_hold,
                stays_on_hold,
                ends_with_halt,
                stays_on_stop,
            ],
        ) in DRIVERS
            .into_iter()
            .flat_map(|driver| bits().map(move |bits| (driver, bits)))
        {
            let actuator = Actuator {
                driver,
                is_halted,
                was_set_in_hold,
                ends_with_halt,
                stays_on_stop,
                stays_on_hold,
            };
            let permit = permit(cell, actuator);
            let (is_off, may_stay) = (
                matches!(permit, Permit::Off(_)),
                matches!(permit, Permit::On | Permit::Keep),
            );
            let states = if let Driver::Rule(states) = driver {
                Some(states)
            } else {
                None
            };
            let runs_in = |state| states.is_some_and(|states| states.contains(&state));
            let is_held = cell.state == Held && (states.is_some() || !was_set_in_hold);
            let promises = [
                !(cell.state.is_aborted() || cell.activity == Activity::Closing) || is_off,
                !cell.is_making_safe || runs_in(Stopped) || stays_on_stop || is_off,
                states.is_none()
                    || !(cell.stop_stands && cell.state.is_at_rest())
                    || permit != Permit::On,
                states.is_some()
                    || !(ends_with_halt && cell.state == Unholding)
                    || stays_on_hold
                    || is_off,
                !cell.guard_is_open || permit != Permit::On,
                !cell.guard_is_open || stays_on_hold || !may_stay,
                !(is_held || is_halted) || stays_on_hold || runs_in(Held) || !may_stay,
                states.is_none() || cell.is_armed || permit != Permit::On,
                states.is_none() || cell.activity == Activity::Active || is_off,
                !stays_on_hold || permit != Permit::Parked,
            ];
            let broken = promises.iter().position(|is_kept| !is_kept);
            assert_eq!(broken, None, "{permit:?} for {actuator:?} in {cell:?}");
        }
    }
}

/// `+` may begin, and a letter is the bar. Each word is for a client's move, a client's task that
/// moves nothing, and the same two of the program or a cleanup. The words are: as it is; with a
/// guard open; while a stop stands; not active; safe only; held.
#[test]
fn every_state_lets_the_right_work_begin() {
    let open = "++++  g+g+  t+++  ii++  oooo  h+h+";
    let ending = "ss++  ssg+  ss++  ii++  ssoo  ssh+";
    let aborted = "sss+  ssg+  sss+  iis+  ssso  sss+";
    let line = |state: &State| match state {
        Holding | Suspending | Stopping | Clearing => format!("{state} {ending}\n"),
        Aborting | Aborted => format!("{state} {aborted}\n"),
        _ => format!("{state} {open}\n"),
    };
    let changes: [fn(&mut Situation, &mut Work); 6] = [
        |_, _| {},
        |cell, _| cell.guard_is_open = true,
        |cell, _| cell.stop_stands = true,
        |cell, _| cell.activity = Activity::Inactive,
        |_, work| work.is_safe_only = true,
        |_, work| work.is_held = true,
    ];
    assert_table(&String::from_iter(State::ALL.iter().map(line)), |state| {
        let word = |change: fn(&mut Situation, &mut Work)| {
            let kinds = [(true, true), (true, false), (false, true), (false, false)];
            String::from_iter(kinds.map(|(is_direct, moves)| {
                let (mut cell, mut work) = (
                    calm(state),
                    Work {
                        is_direct,
                        moves,
                        is_safe_only: false,
                        is_held: false,
                    },
                );
                change(&mut cell, &mut work);
                match may_begin(cell, work) {
                    Ok(()) => '+',
                    Err(Bar::State) => 's',
                    Err(Bar::Guard) => 'g',
                    Err(Bar::StopStands) => 't',
                    Err(Bar::Inactive) => 'i',
                    Err(Bar::SafeOnly) => 'o',
                    Err(Bar::Held) => 'h',
                    Err(Bar::ShutDown) => 'x',
                }
            }))
        };
        changes.map(word).join(" ")
    });
}

#[test]
fn nothing_moves_behind_a_guard_after_an_abort_or_at_shutdown() {
    let is_barred = |cell: &Situation| {
        cell.guard_is_open || cell.state.is_aborted() || cell.activity == Activity::Closing
    };
    for cell in every_situation().filter(is_barred) {
        for [is_direct, is_safe_only, is_held] in bits() {
            let work = Work {
                is_direct,
                moves: true,
                is_safe_only,
                is_held,
            };
            assert!(may_begin(cell, work).is_err(), "{work:?} in {cell:?}");
        }
    }
}
