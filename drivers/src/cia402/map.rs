//! Where a drive keeps the profile's objects among its Modbus registers.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Table;
use crate::modbus_io::{Addressing, wire_address};
use crate::motion::Checks;

/// The register of each object, from the drive's manual. A 32-bit object takes two.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Registers {
    /// Object 0x6040.
    controlword: u32,
    /// Object 0x6041.
    statusword: u32,
    /// Object 0x6060, the mode of operation.
    mode: u32,
    /// Object 0x6061, the mode in force.
    mode_display: u32,
    /// Object 0x607A, 32 bits.
    target_position: u32,
    /// Object 0x6064, 32 bits.
    actual_position: u32,
    /// Object 0x6081, 32 bits.
    profile_velocity: u32,
    /// Object 0x6083, 32 bits.
    profile_acceleration: u32,
    /// Object 0x6084, 32 bits.
    profile_deceleration: u32,
    /// Object 0x603F. Without it, an alarm has no cause.
    error_code: Option<u32>,
    /// Object 0x6098. Needed only with the setting `homing_method`.
    homing_method: Option<u32>,
    /// Object 0x6099:1, 32 bits. Without it, the drive homes at the speed stored in it.
    homing_speed: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Object {
    Controlword,
    Statusword,
    Mode,
    ModeDisplay,
    Target,
    Position,
    Velocity,
    Acceleration,
    Deceleration,
    ErrorCode,
    HomingMethod,
    HomingSpeed,
}

pub(super) const OBJECTS: usize = 12;

impl Object {
    pub(super) fn words(self) -> usize {
        use Object::*;
        match self {
            Controlword | Statusword | Mode | ModeDisplay | ErrorCode | HomingMethod => 1,
            Target | Position | Velocity | Acceleration | Deceleration | HomingSpeed => 2,
        }
    }

    pub(super) fn read_only(self) -> bool {
        use Object::*;
        matches!(self, Statusword | ModeDisplay | Position | ErrorCode)
    }
}

/// An object's place on the wire.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) object: Object,
    pub(super) table: Table,
    pub(super) address: u16,
}

impl Place {
    /// Which of the object's words is at `address`, if any is.
    pub(super) fn word(self, table: Table, address: usize) -> Option<usize> {
        let index = address.checked_sub(self.address.into())?;
        (table == self.table && index < self.object.words()).then_some(index)
    }
}

/// The places of the objects that the cell file maps.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Map([Option<Place>; OBJECTS]);

impl Map {
    /// `status_table` holds the objects that can only be read.
    pub(super) fn new(
        registers: &Registers,
        addressing: Option<Addressing>,
        status_table: Table,
        checks: &mut Checks,
    ) -> Map {
        let (mut map, entries) = (Map::default(), registers.entries());
        for (object, name, number) in entries {
            let Some(number) = number else { continue };
            let table = match object.read_only() {
                true => status_table,
                false => Table::HoldingRegister,
            };
            let path = ["registers", name];
            let words = match wire_address(table, number, addressing) {
                Ok(address) => address..address + object.words(),
                Err((cause, cure)) => {
                    checks.fail(&path, cause, cure);
                    continue;
                }
            };
            let help = "a 32-bit object takes two registers; check the drive's manual";
            if let Some((other, _)) = words.clone().find_map(|word| map.find(table, word)) {
                let message = format!("it overlaps `{}`", entries[other as usize].1);
                checks.fail(&path, message, help);
            } else if words.end > 0x1_0000 {
                checks.fail(&path, "it runs past the last register", help);
            }
            map.0[object as usize] = Some(Place {
                object,
                table,
                address: words.start as u16,
            });
        }
        map
    }

    pub(super) fn place(&self, object: Object) -> Option<Place> {
        self.0[object as usize]
    }

    /// The object that has a word at `address`, and which of its words that is.
    pub(super) fn find(&self, table: Table, address: usize) -> Option<(Object, usize)> {
        let mut places = self.0.iter().flatten();
        places.find_map(|place| Some((place.object, place.word(table, address)?)))
    }
}

impl Registers {
    /// In the order of [`Object`].
    fn entries(&self) -> [(Object, &'static str, Option<u32>); OBJECTS] {
        macro_rules! entries {
            ($($object:ident: $field:ident),*) => {
                [$((Object::$object, stringify!($field), self.$field.into())),*]
            };
        }
        entries!(
            Controlword: controlword, Statusword: statusword, Mode: mode,
            ModeDisplay: mode_display, Target: target_position, Position: actual_position,
            Velocity: profile_velocity, Acceleration: profile_acceleration,
            Deceleration: profile_deceleration, ErrorCode: error_code,
            HomingMethod: homing_method, HomingSpeed: homing_speed
        )
    }
}
