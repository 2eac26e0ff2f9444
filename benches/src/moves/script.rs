//! The scripts. Each starts a move, asks only that device until the move has ended, and reads where.
//! None watches another device. A plain one checks nothing that it could do without, and a careful
//! one makes the checks that uniflow's driver makes.

use std::io::{BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

use serialport::{SerialPort, TTYPort};

use super::{Kind, PULSES_PER_MM};
use crate::process::PATIENCE;
use crate::rtu::{CRC, GAP, wait_until};

/// What Robotiq asks from one request to the next, and Oriental Motor as silence before one.
const PAUSE: Duration = Duration::from_millis(5);

pub struct Script {
    kind: Kind,
    is_careful: bool,
    port: BufReader<TTYPort>,
    quiet_at: Instant,
}

/// The registers of 32-bit values, high word first.
fn long(values: &[u32]) -> Vec<u16> {
    let split = |value: &u32| [(value >> 16) as u16, *value as u16];
    values.iter().flat_map(split).collect()
}

impl Script {
    pub fn new(mut port: TTYPort, kind: Kind, is_careful: bool) -> Self {
        port.set_timeout(PATIENCE).unwrap();
        Script {
            kind,
            is_careful,
            port: BufReader::new(port),
            quiet_at: Instant::now(),
        }
    }

    pub fn set_up(&mut self, unit: u8) {
        match self.kind {
            Kind::Leadshine => self.write(unit, 0x000F, &[1]),
            Kind::Cia402 => {
                self.write(unit, 2, &[1]);
                self.write(unit, 8, &long(&[400, 10_000, 10_000]));
                for word in [6, 7, 15] {
                    self.write(unit, 0, &[word]);
                }
            }
            Kind::Gripper => {
                self.write(unit, 0x03E8, &[0x0100, 0, 0]);
                while self.read(unit, 0x07D0, 1)[0] & 0x30 != 0x30 {}
            }
            Kind::Grbl => {
                self.say("\x18", "Grbl");
                self.say("$H\n", "ok");
            }
            Kind::Profile => self.write(unit, 0x007D, &[0]),
            Kind::Cylinder | Kind::Station => {}
        }
    }

    pub fn make(&mut self, unit: u8, to: u32) {
        let pulses = to * PULSES_PER_MM;
        match self.kind {
            Kind::Leadshine => {
                let order = [1, 0, pulses as u16, 1200, 34, 34, 0, 0x10];
                self.write(unit, 0x6200, &order);
                while self.read(unit, 0x1003, 1)[1] & 0x04 != 0 {}
                self.read(unit, 0x602A, 4);
            }
            Kind::Cia402 => {
                self.write(unit, 4, &long(&[pulses]));
                self.write(unit, 0, &[0x3F]);
                self.write(unit, 0, &[0x0F]);
                while self.read(unit, 1, 1)[0] & 0x04 == 0 {}
                self.read(unit, 6, 2);
            }
            Kind::Profile => {
                let (speed, ramp) = (400 * PULSES_PER_MM, 10_000 * PULSES_PER_MM);
                let order = [0, 1, pulses, speed, ramp, ramp, 1000, 1];
                self.write(unit, 0x0058, &long(&order));
                while self.read(unit, 0x0179, 1)[1] & 0x40 != 0 {}
                self.read(unit, 0x00CC, 2);
            }
            Kind::Gripper => {
                if self.is_careful {
                    // An order would activate a gripper that has restarted.
                    let asked = Instant::now().max(self.quiet_at);
                    self.read(unit, 0x07D0, 3);
                    wait_until(asked + PAUSE);
                }
                let mut asked = Instant::now().max(self.quiet_at);
                self.write(unit, 0x03E8, &[0x0900, 228 - to as u16 * 225 / 85, 0xFF80]);
                while self.gripper_status(unit, &mut asked)[0] & 0xC0 == 0 {}
            }
            Kind::Cylinder => {
                self.switch(0, to > 2);
                while !self.input(u8::from(to == 2)) {}
            }
            Kind::Station => {
                self.switch(0, true);
                while !self.input(1) {}
                self.confirm();
                self.switch(0, false);
                self.confirm();
                self.switch(1, true);
                while self.input(1) {}
                self.switch(1, false);
                self.confirm();
            }
            Kind::Grbl => {
                let mut line = format!("G53G1X-{to}F4800\n");
                if self.is_careful {
                    // A board in a hold would run the move later, and another program may have left inches.
                    self.say("?", "<Idle");
                    line.insert_str(0, "G21G90G94");
                }
                self.say(&line, "ok");
                self.say("G4P0\n", "ok");
                self.say("?", "<Idle");
            }
        }
    }

    /// Sends text, and reads up to the line that begins with `answer`.
    fn say(&mut self, text: &str, answer: &str) {
        self.port.get_mut().write_all(text.as_bytes()).unwrap();
        let mut lines = self.port.by_ref().lines();
        lines.find(|line| line.as_ref().unwrap().starts_with(answer));
    }

    fn ask(&mut self, mut frame: Vec<u8>, reply_length: usize) -> Vec<u8> {
        frame.extend(CRC.checksum(&frame).to_le_bytes());
        wait_until(self.quiet_at);
        self.port.get_mut().write_all(&frame).unwrap();
        let mut reply = vec![0; reply_length];
        self.port.read_exact(&mut reply).unwrap();
        let gap = match self.kind {
            Kind::Profile => PAUSE,
            _ => GAP,
        };
        self.quiet_at = Instant::now() + gap;
        reply.split_off(3)
    }

    fn read(&mut self, unit: u8, address: u16, count: u8) -> Vec<u8> {
        let [high, low] = address.to_be_bytes();
        let request = vec![unit, 3, high, low, 0, count];
        self.ask(request, 5 + 2 * usize::from(count))
    }

    fn write(&mut self, unit: u8, address: u16, words: &[u16]) {
        let ([high, low], count) = (address.to_be_bytes(), words.len() as u8);
        let mut frame = match count {
            1 => vec![unit, 6, high, low],
            _ => vec![unit, 16, high, low, 0, count, 2 * count],
        };
        frame.extend(words.iter().flat_map(|word| word.to_be_bytes()));
        self.ask(frame, 8);
    }

    /// A careful script reads the signals anew: for a cycle's results, or to see that a write has held.
    fn confirm(&mut self) {
        if self.is_careful {
            self.input(1);
        }
    }

    /// A careful script reads its outputs back with each input.
    fn input(&mut self, address: u8) -> bool {
        if self.is_careful {
            self.ask(vec![1, 1, 0, 0, 0, 2], 6);
        }
        self.ask(vec![1, 2, 0, address, 0, 1], 6)[0] == 1
    }

    fn switch(&mut self, coil: u8, on: bool) {
        self.ask(vec![1, 5, 0, coil, u8::from(on) * 0xFF, 0], 8);
    }

    fn gripper_status(&mut self, unit: u8, asked: &mut Instant) -> Vec<u8> {
        wait_until(*asked + PAUSE);
        *asked = Instant::now().max(self.quiet_at);
        self.read(unit, 0x07D0, 3)
    }
}
