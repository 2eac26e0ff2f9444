//! One picker loads parts from A onto the stage at B, the stage machines them, and another picker
//! unloads them to C. An orchestrator lets one of the three into zone B at a time.

#[path = "../common/mod.rs"]
mod common;
mod machine;
mod view;

use common::ms;
use machine::{A, Axis, B, C, DOWN, MoveTo, Part, Station, UP, ZONE};
use uniflow::prelude::*;

const PARTS: usize = 6;

struct Picker {
    x: Flow<Axis>,
    z: Flow<Axis>,
    /// Where it waits, outside zone B.
    home: f64,
    holding: Option<Part>,
}

/// Picks from a station with an empty gripper, or places on it with a full one.
struct Visit(Station);

impl Task for Visit {
    type Flow = Picker;

    fn entry(&mut self, cx: &mut Cx<Picker>) -> Step<Self> {
        cx.call(&cx.flow.x, MoveTo(self.0.x), Self::lower)
    }
}

impl Visit {
    fn lower(&mut self, cx: &mut Cx<Picker>) -> Step<Self> {
        cx.call(&cx.flow.z, MoveTo(DOWN), Self::grip)
    }

    fn grip(&mut self, cx: &mut Cx<Picker>) -> Step<Self> {
        match cx.flow.holding.take() {
            Some(part) => self.0.parts.update(|parts| parts.push(part)),
            None => cx.flow.holding = self.0.parts.update(Vec::pop),
        }
        sleep(ms(200), Self::raise)
    }

    fn raise(&mut self, cx: &mut Cx<Picker>) -> Step<Self> {
        cx.call(&cx.flow.z, MoveTo(UP), Self::retreat)
    }

    fn retreat(&mut self, cx: &mut Cx<Picker>) -> Step<Self> {
        cx.call(&cx.flow.x, MoveTo(cx.flow.home), Self::home)
    }

    fn home(&mut self, _: &mut Cx<Picker>) -> Step<Self> {
        done()
    }
}

struct Stage {
    table: Station,
    spindle_on: bool,
}

/// Sends a command to the stage's controller. The acknowledgement blocks, so this is a job.
fn command(cx: &Cx<Stage>, command: &'static str) -> Job<()> {
    cx.job(command, |job| job.sleep(ms(300)))
        .within(Duration::from_secs(2))
}

struct Prepare;

impl Task for Prepare {
    type Flow = Stage;

    fn entry(&mut self, cx: &mut Cx<Stage>) -> Step<Self> {
        command(cx, "clamp")
            .then(|_, _, ()| switch(Process))
            .named("clamped")
    }
}

struct Process;

impl Task for Process {
    type Flow = Stage;

    fn entry(&mut self, cx: &mut Cx<Stage>) -> Step<Self> {
        command(cx, "start spindle").then(Self::cut)
    }

    /// However the task ends, the spindle stops.
    fn cleanup(&mut self, cx: &mut Cx<Stage>, _: &Outcome) -> Step<Self> {
        cx.flow.spindle_on = false;
        done()
    }
}

impl Process {
    fn cut(&mut self, cx: &mut Cx<Stage>, (): ()) -> Step<Self> {
        cx.flow.spindle_on = true;
        sleep(ms(1200), Self::finish)
    }

    fn finish(&mut self, cx: &mut Cx<Stage>) -> Step<Self> {
        cx.flow.table.parts.update(|parts| parts[0].machined = true);
        switch(Clean)
    }
}

struct Clean;

impl Task for Clean {
    type Flow = Stage;

    fn entry(&mut self, cx: &mut Cx<Stage>) -> Step<Self> {
        command(cx, "blow off and unclamp")
            .then(|_, _, ()| done())
            .named("unclamped")
    }
}

#[derive(Clone)]
struct Line {
    stations: [Station; 3],
    loader: Flow<Picker>,
    stage: Flow<Stage>,
    unloader: Flow<Picker>,
}

/// Gives each idle flow its next task. It runs again whenever a flow or station it read changes.
#[derive(Default)]
struct Orchestrate {
    in_zone: Option<Run>,
}

impl Task for Orchestrate {
    type Flow = Line;

    fn entry(&mut self, cx: &mut Cx<Line>) -> Step<Self> {
        let Line {
            stations: [a, b, c],
            loader,
            stage,
            unloader,
        } = &*cx.flow;
        let ready = |picker: &Flow<Picker>, full| {
            picker.is_idle() && picker.borrow().holding.is_some() == full
        };
        let zone_free = match self.in_zone.as_ref().map(Run::outcome) {
            None | Some(Some(Outcome::Done)) => true,
            Some(None) => false,
            // Whoever it was may still be inside.
            Some(Some(outcome)) => {
                return fail("zone_b", format!("the last one in ended {outcome}"));
            }
        };
        let (started, enters_zone) = match b.top() {
            _ if ready(loader, false) && a.top().is_some() => {
                (cx.child(loader, Visit(a.clone())), false)
            }
            _ if ready(unloader, true) => (cx.child(unloader, Visit(c.clone())), false),
            None if zone_free && ready(loader, true) => (cx.child(loader, Visit(b.clone())), true),
            Some(part) if zone_free && !part.machined => (cx.child(stage, Prepare), true),
            Some(_) if zone_free && ready(unloader, false) => {
                (cx.child(unloader, Visit(b.clone())), true)
            }
            _ if c.parts.with(Vec::len) == PARTS && unloader.is_idle() => return done(),
            _ => return wait(),
        };
        match started {
            Ok(run) if enters_zone => self.in_zone = Some(run),
            Ok(_) => {}
            Err(refusal) => return fail_with(refusal),
        }
        next(Self::entry)
    }
}

fn main() -> common::Result {
    let mut pump = common::pump();
    let picker = |name: &str, home| {
        let x = pump.add(
            format!("{name}_x"),
            Axis {
                position: home,
                speed: 350.0,
            },
        );
        let z = pump.add(
            format!("{name}_z"),
            Axis {
                position: UP,
                speed: 300.0,
            },
        );
        pump.add(
            name,
            Picker {
                x,
                z,
                home,
                holding: None,
            },
        )
    };
    let stations = [A, B, C].map(|x| Station {
        x,
        parts: Signal::default(),
    });
    let parts = |machined| (1..=PARTS).map(move |number| Part { number, machined });
    stations[0].parts.set(parts(false).rev().collect());
    let line = Line {
        loader: picker("loader", 200.0),
        stage: pump.add(
            "stage",
            Stage {
                table: stations[1].clone(),
                spindle_on: false,
            },
        ),
        unloader: picker("unloader", 500.0),
        stations,
    };

    // The judge looks at where the axes are, not at what the orchestrator believes.
    let clashed = Signal::new(false);
    let (judged, verdict) = (line.clone(), clashed.clone());
    pump.after_round(move |_| {
        let inside = |picker: &Flow<Picker>| (picker.borrow().x.borrow().position - B).abs() < ZONE;
        let users = [
            inside(&judged.loader),
            inside(&judged.unloader),
            !judged.stage.is_idle(),
        ];
        verdict.update(|clashed| *clashed |= users.iter().filter(|&&user| user).count() > 1);
    });

    let mut view = view::SideView {
        line: line.clone(),
        held: false,
    };
    let run = pump.start(
        &pump.add("orchestrator", line.clone()),
        Orchestrate::default(),
    )?;
    if !common::headless() {
        common::show(
            &pump,
            view::SideView {
                line: line.clone(),
                held: false,
            },
        )?;
    }
    let outcome = pump.finish(&run);
    pump.shutdown();
    println!("{}", common::picture(&mut view, &pump));

    assert!(!clashed.get(), "zone B had one user at a time");
    match outcome {
        Outcome::Done => assert_eq!(line.stations[2].parts.get(), Vec::from_iter(parts(true))),
        Outcome::Failed(failure) => return Err(failure.into()),
        Outcome::Cancelled(_) => {}
    }
    println!(
        "{} parts delivered in {:.1?}, with no clash in zone B",
        line.stations[2].parts.with(Vec::len),
        pump.now()
    );
    Ok(())
}
