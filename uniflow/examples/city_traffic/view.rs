//! The city from above, two characters to a cell.

use crate::common::View;
use crate::map::{HEIGHT, Heading, Spot};
use crate::{Car, City};
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType};
use std::rc::Rc;
use uniflow::{Control, Flow, Signal};

const PAINT: [u8; 5] = [39, 213, 231, 208, 141];
const ASPHALT: Color = Color::Indexed(238);
const GRASS: Color = Color::Indexed(22);

pub struct Streets {
    pub city: Rc<City>,
    pub cars: Vec<Flow<Car>>,
    pub collisions: Signal<usize>,
}

impl Streets {
    /// The light that stands here, on the right of a lane's last cell before a crossing.
    fn light_at(&self, spot: Spot) -> Option<Color> {
        [Heading(1, 0), Heading(-1, 0), Heading(0, 1), Heading(0, -1)]
            .into_iter()
            .find_map(|heading| {
                let stop_line = spot.ahead(heading.left());
                let crossing = stop_line
                    .ahead(heading)
                    .crossing()
                    .filter(|_| stop_line.lane() == Some(heading))?;
                let light = self.city.lights[crossing].get();
                Some(
                    match (light.for_east_west == heading.is_east_west(), light.amber) {
                        (true, false) => Color::LightGreen,
                        (true, true) => Color::LightYellow,
                        (false, _) => Color::LightRed,
                    },
                )
            })
    }

    fn scenery(&self, spot: Spot) -> Span<'static> {
        match (spot.lane(), spot.crossing(), self.light_at(spot)) {
            (Some(_), ..) => " ·".fg(Color::Indexed(243)).bg(ASPHALT),
            (_, Some(_), _) => "  ".bg(Color::Indexed(240)),
            (.., Some(light)) => "● ".fg(light).bg(Color::Indexed(232)),
            _ if (spot.0 * 7 + spot.1 * spot.1 * 3) % 19 == 0 => {
                "♣ ".fg(Color::Indexed(34)).bg(GRASS)
            }
            _ => "  ".bg(GRASS),
        }
    }
}

impl View for Streets {
    fn draw(&mut self, pump: &Control, area: Rect, buffer: &mut Buffer) {
        let waiting = pump
            .runs()
            .iter()
            .filter(|run| run.place.step() == "give_way")
            .count();
        let status = format!(
            " {} cars · {waiting} waiting · {} collisions ",
            self.cars.len(),
            self.collisions.get()
        );
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .title(" city traffic ".bold())
            .title(Line::from(status).right_aligned())
            .title_bottom(" Esc quits ".dim());
        let area = area.centered_vertically(Constraint::Max(HEIGHT as u16 + 2));
        let inner = block.inner(area);
        block.render(area, buffer);
        let mut put = |spot: Spot, span: Span| {
            let cell = Rect::new(inner.x + 2 * spot.0 as u16, inner.y + spot.1 as u16, 2, 1);
            span.render(cell.intersection(inner), buffer);
        };
        Spot::all().for_each(|spot| put(spot, self.scenery(spot)));
        for (car, &paint) in self.cars.iter().zip(PAINT.iter().cycle()) {
            let car = car.borrow();
            let shape = match car.heading {
                Heading(1, _) => " ►",
                Heading(-1, _) => "◄ ",
                Heading(_, 1) => "▼ ",
                _ => "▲ ",
            };
            put(
                car.spot,
                shape.fg(Color::Indexed(16)).bg(Color::Indexed(paint)),
            );
        }
    }
}
