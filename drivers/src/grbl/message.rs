//! The lines that GRBL 1.1 sends, and its codes in words.

/// A position in X, Y and Z.
pub(super) type Point = [f64; 3];

/// The realtime command that acts as an opened door: a feed hold, and at rest spindle and coolant
/// off. Unlike the overrides for those two it is no toggle, so it may be sent again.
pub(super) const SAFETY_DOOR: u8 = 0x84;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Message {
    /// The answer to a line: `ok`, or `error:N`.
    Reply(Result<(), u8>),
    Alarm(u8),
    /// The greeting after every reset.
    Banner(Greeting),
    /// After a hard or soft limit it hears nothing but a reset.
    ResetToContinue,
    /// Said once for each opening of the door, and once for each [`SAFETY_DOOR`].
    CheckDoor,
    /// The build options, of which `P` says that it parks when its door opens.
    Options {
        parks: bool,
    },
    Report(Report),
    Setting(u16, f64),
}

/// What a board says of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Greeting {
    pub(super) firmware: Firmware,
    /// Such as 1.1.
    pub(super) version: Option<f64>,
}

/// Whose GRBL it is. Their alarms from 10 up mean different things.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Firmware {
    /// The others can be set up to greet like this too.
    #[default]
    Grbl,
    GrblHal,
    FluidNc,
}

impl Greeting {
    fn parse(line: &str) -> Greeting {
        let version = line.split(' ').nth(1).unwrap_or_default();
        Greeting {
            firmware: match line {
                _ if line.starts_with("GrblHAL") => Firmware::GrblHal,
                _ if line.contains("FluidNC") => Firmware::FluidNc,
                _ => Firmware::Grbl,
            },
            version: finite(version.trim_end_matches(char::is_alphabetic)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Idle,
    Run,
    /// `Hold:1`: still ramping down.
    Holding,
    /// `Hold:0`.
    Held,
    Jog,
    Home,
    Alarm,
    /// `Door:0` and `Door:1`.
    Door,
    /// `Door:2`: stopping or parking.
    DoorMoving,
    /// `Door:3`: spindle and coolant are coming back, and then it moves on by itself.
    Restoring,
    Check,
    Sleep,
}

/// The `state` signal's texts, in the order of [`State`].
pub(super) const STATE_NAMES: [&str; 12] = [
    "idle", "run", "hold", "hold", "jog", "home", "alarm", "door", "door", "hold", "check", "sleep",
];

impl State {
    pub(super) fn moving(self) -> bool {
        use State::*;
        matches!(self, Run | Holding | Jog | Home | DoorMoving | Restoring)
    }
}

/// A status report, in millimetres or inches as setting 13 has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Report {
    pub(super) state: State,
    pub(super) position: Point,
    /// The position is `WPos`, to which the offset must be added.
    pub(super) in_work_frame: bool,
    /// `WCO`, which only some reports carry.
    pub(super) offset: Option<Point>,
    /// Whether spindle or coolant is on. Only a report with `Ov` tells, by having `A` or not.
    pub(super) accessories_on: Option<bool>,
    /// `Pn` lists the door's switch.
    pub(super) door_open: bool,
}

impl Message {
    /// `None` for a line that is damaged or of no interest.
    pub(super) fn parse(line: &[u8]) -> Option<Message> {
        // A reset cuts off whatever was being sent, but the banner starts on a new line.
        let line = str::from_utf8(line).ok()?.trim();
        if let Some(fields) = line.strip_prefix('<') {
            return parse_report(fields.strip_suffix('>')?).map(Message::Report);
        }
        if let Some(setting) = line.strip_prefix('$') {
            let (key, value) = setting.split_once('=')?;
            return Some(Message::Setting(key.parse().ok()?, finite(value)?));
        }
        Some(match line.split_once(':') {
            _ if line == "ok" => Message::Reply(Ok(())),
            _ if line.starts_with("Grbl") => Message::Banner(Greeting::parse(line)),
            Some(("error", code)) => Message::Reply(Err(code.parse().ok()?)),
            Some(("ALARM", code)) => Message::Alarm(code.parse().ok()?),
            Some(("[MSG", text)) if text.ends_with("Reset to continue]") => {
                Message::ResetToContinue
            }
            Some(("[MSG", text)) if text.ends_with("Check Door]") => Message::CheckDoor,
            Some(("[OPT", options)) => Message::Options {
                parks: options.split(',').next()?.contains('P'),
            },
            _ => return None,
        })
    }
}

fn parse_report(fields: &str) -> Option<Report> {
    let mut fields = fields.split('|');
    let state = match fields.next()? {
        "Idle" => State::Idle,
        "Run" => State::Run,
        "Hold:0" => State::Held,
        "Hold:1" => State::Holding,
        "Jog" => State::Jog,
        "Home" => State::Home,
        "Alarm" => State::Alarm,
        "Door:0" | "Door:1" => State::Door,
        "Door:2" => State::DoorMoving,
        "Door:3" => State::Restoring,
        "Check" => State::Check,
        "Sleep" => State::Sleep,
        other if other.starts_with("Run:") => State::Run,
        other if other.starts_with("Alarm:") => State::Alarm,
        _ => return None,
    };
    let (in_work_frame, position) = match fields.next()?.split_once(':')? {
        ("MPos", position) => (false, position),
        ("WPos", position) => (true, position),
        _ => return None,
    };
    let field = |name| fields.clone().find_map(|field| field.strip_prefix(name));
    let offset = match field("WCO:") {
        Some(offset) => Some(point(offset)?),
        None => None,
    };
    Some(Report {
        state,
        position: point(position)?,
        in_work_frame,
        offset,
        accessories_on: match field("A:") {
            Some(letters) => Some(letters.contains(['S', 'C', 'F', 'M'])),
            None => field("Ov:").map(|_| false),
        },
        door_open: field("Pn:").is_some_and(|pins| pins.contains('D')),
    })
}

/// Builds with more than three axes list the others after these.
fn point(text: &str) -> Option<Point> {
    let mut numbers = text.split(',').map(finite);
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.abs() < 1e9)
}

pub(super) const HARD_LIMIT: u8 = 1;
pub(super) const SOFT_LIMIT: u8 = 2;
pub(super) const RESET_IN_MOTION: u8 = 3;
pub(super) const RESET_WHILE_HOMING: u8 = 6;
pub(super) const SWITCH_NOT_FOUND: u8 = 9;
/// Ours: the machine is locked by an alarm whose line never arrived.
pub(super) const UNSEEN_ALARM: u8 = 0;

pub(super) fn alarm_keeps_position(code: u8) -> bool {
    matches!(code, SOFT_LIMIT | 4 | 5)
}

/// The error with which grblHAL refuses to unlock until it is homed.
pub(super) const HOMING_REQUIRED: u8 = 46;

/// Whether an alarm only says that the board wants to be homed, which is no fault.
pub(super) fn asks_for_homing(firmware: Firmware, code: u8) -> bool {
    code == if firmware == Firmware::FluidNc {
        14
    } else {
        11
    }
}

pub(super) fn alarm_words(firmware: Firmware, code: u8) -> String {
    let cause = match code {
        UNSEEN_ALARM => return "GRBL is locked by an alarm".into(),
        HARD_LIMIT => "a limit switch tripped",
        SOFT_LIMIT => "the target is beyond GRBL's own soft limits",
        RESET_IN_MOTION => "it was reset while moving",
        4 => "the probe was in the wrong state at the start",
        5 => "the probe touched nothing",
        RESET_WHILE_HOMING => "it was reset while homing",
        7 => "the door opened while homing",
        8 => "a switch is still pressed after homing has pulled off",
        SWITCH_NOT_FOUND => "homing did not find a switch",
        _ => match (firmware, code) {
            (Firmware::Grbl, 10) => {
                "on GRBL 1.1, homing did not find the second switch of a dual axis; on grblHAL, its e-stop input"
            }
            (Firmware::GrblHal, 10) => "its e-stop input is active",
            (Firmware::FluidNc, 10) => "its spindle does not respond",
            _ => "see its firmware's list of alarms",
        },
    };
    format!("GRBL alarm {code}: {cause}")
}

pub(super) fn error_words(code: u8) -> String {
    let cause = match code {
        1 => "a letter was expected",
        2 => "a bad number",
        3 => "an unknown `$` command",
        4 => "a negative value",
        5 => "homing is switched off; set $22=1, or write `homing: manual`",
        8 => "the machine is not idle",
        9 => "the machine is locked by an alarm",
        11 => "the line is too long",
        13 => "the door is open",
        20 => "an unsupported G-code",
        21 => "two commands of one modal group",
        22 => "no feed rate has been set",
        23..=38 => "the G-code's words do not fit together",
        HOMING_REQUIRED => "it must be homed first",
        _ => "see GRBL's list of errors",
    };
    format!("error {code} ({cause})")
}

/// What must hold for any line at all.
#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(dead_code))]
pub(super) fn check_any_message(line: &[u8]) {
    match Message::parse(line) {
        Some(Message::Report(report)) => {
            let mut numbers = report.position.iter().chain(report.offset.iter().flatten());
            assert!(numbers.all(|number| number.is_finite()));
        }
        Some(Message::Reply(Ok(()))) => assert_eq!(String::from_utf8_lossy(line).trim(), "ok"),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "<Hold:0|WPos:1.5,-2.000,3|Bf:15,128|FS:0,0|WCO:0.000,10.000,0.5|Pn:XZ>\r";

    #[test]
    fn each_sort_of_line_is_told_apart() {
        let report = Report {
            state: State::Held,
            position: [1.5, -2.0, 3.0],
            in_work_frame: true,
            offset: Some([0.0, 10.0, 0.5]),
            accessories_on: None,
            door_open: false,
        };
        let banner = |firmware, version| {
            Some(Message::Banner(Greeting {
                firmware,
                version: Some(version),
            }))
        };
        for (line, message) in [
            (REPORT, Some(Message::Report(report))),
            ("ok\r", Some(Message::Reply(Ok(())))),
            ("error:22", Some(Message::Reply(Err(22)))),
            ("ALARM:9", Some(Message::Alarm(9))),
            ("Grbl 1.1h ['$' for help]", banner(Firmware::Grbl, 1.1)),
            (
                "GrblHAL 1.1f ['$' or '$HELP' for help]",
                banner(Firmware::GrblHal, 1.1),
            ),
            (
                "Grbl 3.7 [FluidNC v3.7.8 (wifi) '$' for help]",
                banner(Firmware::FluidNc, 3.7),
            ),
            ("[MSG:Reset to continue]", Some(Message::ResetToContinue)),
            ("[MSG:Check Door]", Some(Message::CheckDoor)),
            ("[OPT:V,15,128]", Some(Message::Options { parks: false })),
            ("[OPT:VPZ,15,128]", Some(Message::Options { parks: true })),
            ("$110=500.000", Some(Message::Setting(110, 500.0))),
            // What a start-up block prints is no answer to a line of ours.
            (">G54:ok", None),
            ("[MSG:Caution: Unlocked]", None),
            ("<Idle|MPos:1.000,2.0", None),
            ("<Idle|MPos:1,2>", None),
            ("<Idle|MPos:nan,2,3>", None),
        ] {
            assert_eq!(Message::parse(line.as_bytes()), message, "{line}");
        }
    }

    #[test]
    fn only_a_report_with_overrides_shows_spindle_and_coolant_off() {
        for (fields, on) in [
            ("FS:0,0", None),
            ("FS:0,0|Ov:100,100,100", Some(false)),
            ("FS:0,0|Ov:100,100,100|A:", Some(false)),
            ("FS:0,900|Ov:100,100,100|A:C", Some(true)),
            ("FS:0,0|Ov:100,100,100|A:M", Some(true)),
        ] {
            let report = parse_report(&format!("Door:0|MPos:0,0,0|{fields}")).unwrap();
            assert_eq!(report.accessories_on, on, "{fields}");
        }
    }

    #[test]
    fn a_damaged_report_never_gives_a_position_that_is_no_number() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let mut line = REPORT.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..line.len());
                let pieces: [&[u8]; 7] = [b"", b"inf", b"e999", b",", b"|", b"\xFF", b">"];
                line.splice(at..=at, pieces[random.usize(..7)].iter().copied());
            }
            check_any_message(&line);
        }
    }
}
