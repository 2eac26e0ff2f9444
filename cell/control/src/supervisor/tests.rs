use uniflow_plan::State::*;

use super::*;

const INTERRUPTED: Ending = Ending::Interrupted { is_halted: false };
const ENDINGS: [Ending; 4] = [
    Ending::Done,
    Ending::Failed,
    INTERRUPTED,
    Ending::Interrupted { is_halted: true },
];

fn events() -> Vec<Event> {
    let commands = PackMl::ALL.iter().copied().map(Event::Command);
    let others = [
        Event::GuardOpened,
        Event::Settled,
        Event::Unconfirmed,
        Event::Close,
    ];
    let pairs = [true, false]
        .into_iter()
        .flat_map(|on| [Event::ForcedStop { is_halted: on }, Event::Activate(on)]);
    let endings = ENDINGS
        .into_iter()
        .flat_map(|ending| [Event::TaskEnded(ending), Event::CycleEnded(ending)]);
    commands.chain(others).chain(pairs).chain(endings).collect()
}

/// Every condition that the supervisor can come to, the nearest to its start first.
fn reachable() -> Vec<Supervisor> {
    let (mut found, mut next) = (vec![Supervisor::new(true)], 0);
    while let Some(from) = found.get(next).copied() {
        for event in events() {
            let (to, _) = after(from, event);
            if !found.contains(&to) {
                found.push(to);
            }
        }
        next += 1;
    }
    found
}

fn after(mut supervisor: Supervisor, event: Event) -> (Supervisor, Vec<Action>) {
    let actions = supervisor.handle(event);
    (supervisor, actions)
}

fn open() -> impl Iterator<Item = Supervisor> {
    reachable()
        .into_iter()
        .filter(|one| one.activity != Activity::Closing)
}

/// Holds where each of `events` leads against a table, from every condition that `chosen` picks.
/// `.` is the same state.
#[track_caller]
fn assert_table(events: &[Event], chosen: impl Fn(&Supervisor) -> bool, table: &str) {
    let mut unseen: Vec<_> = table.trim().lines().map(str::trim).collect();
    for from in open().filter(chosen) {
        let leads_to = |event: &Event| match after(from, *event).0.state {
            same if same == from.state => ".",
            other => other.name(),
        };
        let seen: Vec<_> = [from.state.name()]
            .into_iter()
            .chain(events.iter().map(leads_to))
            .collect();
        let mut lines = table.lines().map(str::trim);
        let line = lines.find(|line| line.split(' ').next() == Some(from.state.name()));
        assert_eq!(
            seen,
            Vec::from_iter(line.unwrap_or_default().split_whitespace()),
            "from {from:?}"
        );
        unseen.retain(|other| Some(*other) != line);
    }
    assert_eq!(unseen, [""; 0]);
}

/// The columns are the commands by their numbers, then an open guard.
#[test]
fn every_state_with_every_command_and_an_open_guard() {
    let commands = PackMl::ALL.iter().copied().map(Event::Command);
    let table = "
        stopped      resetting .        stopping .       .         .          .            aborting .        .          .
        resetting    .         .        stopping .       .         .          .            aborting .        .          stopping
        idle         .         starting stopping .       .         .          .            aborting .        .          .
        starting     .         .        stopping .       .         .          .            aborting .        .          stopping
        execute      .         .        stopping holding .         suspending .            aborting .        completing holding
        holding      .         .        stopping .       .         .          .            aborting .        .          .
        held         .         .        stopping .       unholding .          .            aborting .        completing .
        unholding    .         .        stopping holding .         .          .            aborting .        .          holding
        suspending   .         .        stopping holding .         .          .            aborting .        .          holding
        suspended    .         .        stopping holding .         .          unsuspending aborting .        completing holding
        unsuspending .         .        stopping holding .         .          .            aborting .        .          holding
        completing   .         .        stopping .       .         .          .            aborting .        .          stopping
        completed    resetting .        stopping .       .         .          .            aborting .        .          .
        stopping     .         .        .        .       .         .          .            aborting .        .          .
        aborting     .         .        .        .       .         .          .            .        .        .          .
        aborted      .         .        .        .       .         .          .            .        clearing .          .
        clearing     .         .        aborting .       .         .          .            aborting .        .          .";
    assert_table(
        &Vec::from_iter(commands.chain([Event::GuardOpened])),
        |_| true,
        table,
    );
}

/// The columns are done, failed, interrupted, and interrupted while halted.
#[test]
fn every_state_with_every_ending_of_its_task() {
    let table = "
        resetting    idle      aborting stopping stopping
        starting     execute   aborting stopping stopping
        holding      held      aborting stopping stopping
        unholding    execute   aborting stopping stopping
        suspending   suspended aborting stopping stopping
        unsuspending execute   aborting stopping stopping
        completing   completed aborting stopping stopping
        stopping     .         aborting .        .
        aborting     aborted   aborted  aborted  aborted
        clearing     stopped   aborting aborting aborting";
    assert_table(
        &ENDINGS.map(Event::TaskEnded),
        |one| one.stage == Stage::Task,
        table,
    );
}

#[test]
fn every_state_that_has_a_cycle_with_every_ending_of_it() {
    let states = "execute holding held unholding suspending suspended unsuspending completing";
    let table = String::from_iter(
        states
            .split(' ')
            .map(|state| format!("{state} . aborting stopping stopping\n")),
    );
    assert_table(&ENDINGS.map(Event::CycleEnded), |one| one.has_cycle, &table);
}

#[test]
fn a_hold_that_is_not_confirmed_aborts_and_a_stop_ends_all_the_same() {
    for from in open().filter(Supervisor::is_settling) {
        let (to, settled) = (after(from, Event::Unconfirmed), after(from, Event::Settled));
        match from.state.is_holding() {
            true => assert_eq!(to.0.state, Aborting),
            false => assert_eq!(to, settled),
        }
    }
}

#[test]
fn every_state_that_ends_in_ing_ends_after_its_task_whatever_arrives_meanwhile() {
    let finish = [
        Event::Settled,
        Event::TaskEnded(Ending::Done),
        Event::Settled,
    ];
    for from in open().filter(|one| one.state.when_done().is_some()) {
        let stays = |event: &Event| {
            let to = after(from, *event).0;
            (to.state, to.stage) == (from.state, from.stage) && to.activity != Activity::Closing
        };
        for event in events().into_iter().filter(stays) {
            let (mut one, mut actions) = after(from, event);
            actions.extend(finish.into_iter().flat_map(|event| one.handle(event)));
            assert_eq!(
                Some(one.state),
                from.state.when_done(),
                "{event:?} in {from:?}"
            );
            let tasks = actions
                .iter()
                .filter(|action| matches!(action, Action::StartTask { .. }));
            let is_due = from.stage == Stage::Settling && from.scope != Scope::NoTask;
            assert_eq!(tasks.count(), usize::from(is_due), "{event:?} in {from:?}");
            assert!(!actions.contains(&Action::EndTask), "{event:?} in {from:?}");
        }
    }
}

#[test]
fn every_transition_does_what_its_state_promises() {
    use Action::*;
    for (from, event) in
        open().flat_map(|from| events().into_iter().map(move |event| (from, event)))
    {
        let (to, actions) = after(from, event);
        let enters = |state| to.state == state && from.state != state;
        let does = |wanted: &[Action]| wanted.iter().all(|action| actions.contains(action));
        let goes_on = matches!(
            event,
            Event::Command(PackMl::Reset | PackMl::Start | PackMl::Unhold)
        );
        let is_forced = matches!(
            event,
            Event::ForcedStop { .. } | Event::TaskEnded(_) | Event::CycleEnded(_)
        );
        let promises = [
            !enters(Aborting) || (does(&wind_up(EndCause::Aborted)) && !to.is_armed),
            !enters(Stopping) || does(&[ForgetParked, EndRuns(EndCause::CellStopped), StopDevices]),
            !(enters(Stopping) && is_forced && from.state.is_holding())
                || to.scope == Scope::SafeOnly,
            !(enters(Stopped) && from.state == Stopping) || from.stage == Stage::MakingSafe,
            to.stage != Stage::MakingSafe || from.stage == Stage::MakingSafe || does(&[MakeSafe]),
            !(enters(Holding) || enters(Suspending)) || does(&[HoldRuns]),
            does(&[ResumeRuns]) == enters(Execute),
            !does(&[StartCycle]) || (to.state == Execute && to.has_cycle),
            to.state != Execute || to.has_cycle,
            !to.is_armed || from.is_armed || goes_on,
            event != Event::GuardOpened || (does(&[EndRunsNotHeld]) && !to.is_armed),
            !(to.state == Aborting
                && does(&[StartTask {
                    is_safe_only: false,
                }])),
            event != Event::Close || does(&wind_up(EndCause::ShutDown)),
        ];
        let broken = promises.iter().position(|is_kept| !is_kept);
        assert_eq!(broken, None, "{event:?} in {from:?} gave {actions:?}");
    }
}

#[test]
fn a_cell_that_shuts_down_starts_nothing_and_exits_once_it_has_settled() {
    for from in reachable()
        .into_iter()
        .filter(|one| one.activity == Activity::Closing)
    {
        for event in events() {
            let exits = matches!(event, Event::Settled | Event::Unconfirmed);
            assert_eq!(
                after(from, event),
                (from, Vec::from_iter(exits.then_some(Action::Exit)))
            );
        }
    }
}
