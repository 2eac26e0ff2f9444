//! Fifteen cars and six traffic lights, each a flow. A car claims the cells that it is about to
//! drive over, and sleeps until they are free and its light is green.

#[path = "../common/mod.rs"]
mod common;
mod map;
mod view;

use common::ms;
use map::{Heading, Spot};
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use uniflow::prelude::*;

#[derive(Clone, Copy, PartialEq)]
struct Light {
    for_east_west: bool,
    amber: bool,
}

struct Cycle {
    green: Duration,
}

impl Task for Cycle {
    type Flow = Signal<Light>;

    fn entry(&mut self, cx: &mut Cx<Signal<Light>>) -> Step<Self> {
        cx.flow.set(Light {
            for_east_west: !cx.flow.get().for_east_west,
            amber: false,
        });
        sleep(self.green, Self::amber)
    }
}

impl Cycle {
    fn amber(&mut self, cx: &mut Cx<Signal<Light>>) -> Step<Self> {
        cx.flow.update(|light| light.amber = true);
        sleep(ms(700), Self::entry)
    }
}

struct City {
    claimed: Vec<Signal<bool>>,
    lights: Vec<Signal<Light>>,
}

impl City {
    fn is_green(&self, crossing: usize, heading: Heading) -> bool {
        self.lights[crossing].get()
            == Light {
                for_east_west: heading.is_east_west(),
                amber: false,
            }
    }
}

struct Car {
    city: Rc<City>,
    spot: Spot,
    heading: Heading,
    per_cell: Duration,
    odometer: u32,
}

struct Drive {
    dice: fastrand::Rng,
    route: VecDeque<(Spot, Heading)>,
}

impl Task for Drive {
    type Flow = Car;

    /// Plans one cell, or the whole way through a crossing, so that no car ever stops inside one.
    fn entry(&mut self, cx: &mut Cx<Car>) -> Step<Self> {
        let (mut spot, on) = (cx.flow.spot, cx.flow.heading);
        let moves = match spot.ahead(on).crossing().map(|_| self.dice.u8(0..4)) {
            None => vec![on],
            Some(0) => vec![on, on.right()],
            Some(1) => vec![on, on, on.left(), on.left()],
            Some(_) => vec![on, on, on],
        };
        for heading in moves {
            spot = spot.ahead(heading);
            self.route.push_back((spot, heading));
        }
        next(Self::give_way)
    }
}

impl Drive {
    fn give_way(&mut self, cx: &mut Cx<Car>) -> Step<Self> {
        let (city, (first, heading)) = (&cx.flow.city, self.route[0]);
        let cells = || {
            self.route
                .iter()
                .map(|(spot, _)| &city.claimed[spot.index()])
        };
        if first
            .crossing()
            .is_some_and(|crossing| !city.is_green(crossing, heading))
            || cells().any(Signal::get)
        {
            return wait();
        }
        cells().for_each(|claimed| claimed.update(|claimed| *claimed = true));
        next(Self::roll)
    }

    fn roll(&mut self, cx: &mut Cx<Car>) -> Step<Self> {
        let Some((spot, heading)) = self.route.pop_front() else {
            return next(Self::entry);
        };
        let car = &mut *cx.flow;
        car.city.claimed[car.spot.index()].set(false);
        (car.spot, car.heading) = (spot, heading);
        car.odometer += 1;
        sleep(car.per_cell, Self::roll)
    }
}

fn main() -> common::Result {
    let mut pump = common::pump();
    let mut dice = fastrand::Rng::with_seed(7);
    let light = |n: usize| {
        Signal::new(Light {
            for_east_west: n.is_multiple_of(2),
            amber: false,
        })
    };
    let city = Rc::new(City {
        claimed: Spot::all().map(|_| Signal::new(false)).collect(),
        lights: (0..map::CROSSINGS).map(light).collect(),
    });
    for (n, light) in city.lights.iter().enumerate() {
        pump.start(
            &pump.add(format!("light{n}"), light.clone()),
            Cycle {
                green: ms(dice.u64(1800..3000)),
            },
        )?;
    }
    let mut lanes: Vec<_> = Spot::all()
        .filter_map(|spot| Some((spot, spot.lane()?)))
        .collect();
    dice.shuffle(&mut lanes);
    let mut cars = Vec::new();
    for (n, &(spot, heading)) in lanes[..15].iter().enumerate() {
        city.claimed[spot.index()].set(true);
        let car = Car {
            city: city.clone(),
            spot,
            heading,
            per_cell: ms(dice.u64(90..200)),
            odometer: 0,
        };
        cars.push(pump.add(format!("car{n}"), car));
        pump.start(
            &cars[n],
            Drive {
                dice: dice.fork(),
                route: VecDeque::new(),
            },
        )?;
    }

    // The judge looks at where the cars are, not at what they claim.
    let collisions = Signal::new(0);
    let (judged, count) = (cars.clone(), collisions.clone());
    pump.after_round(move |_| {
        let spots: HashSet<Spot> = judged.iter().map(|car| car.borrow().spot).collect();
        count.update(|count| *count += judged.len() - spots.len());
    });

    let mut view = view::Streets {
        city,
        cars: cars.clone(),
        collisions: collisions.clone(),
    };
    if common::headless() {
        pump.run_for(Duration::from_secs(60));
        println!("{}", common::picture(&mut view, &pump));
        assert!(
            cars.iter().all(|car| car.borrow().odometer > 100),
            "no car is stuck"
        );
    } else {
        common::show(&pump, view)?;
        pump.run();
    }
    assert_eq!(collisions.get(), 0);
    println!("15 cars drove for {:.0?} without a collision", pump.now());
    Ok(())
}
