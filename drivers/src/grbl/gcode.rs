//! G-code files, reduced to lines that can hold nothing but G-code.
//!
//! GRBL acts on `?`, `!`, `~` and many bytes above 127 wherever they fall, in comments too, and
//! takes a line that starts with `$` as a change to its settings. So only letters and numbers
//! are ever sent.

use std::io::Read;
use std::path::Path;

use super::interpreter::{Interpreter, UNKNOWN, UNSUPPORTED, is_supported};
use super::message::{Point, error_words};

const LARGEST_FILE: u64 = 16 << 20;
/// GRBL's line buffer, less its terminator.
pub(super) const LONGEST_LINE: usize = 79;
pub(super) const MM_PER_INCH: f64 = 25.4;

/// The lines of a file that hold a command.
#[derive(Debug, Default)]
pub(super) struct Program {
    pub(super) lines: Vec<Line>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Line {
    /// Its number in the file.
    pub(super) number: usize,
    pub(super) text: Box<str>,
}

/// A letter and its number.
pub(super) type Word = (char, f64);

/// The words of a line in capitals, without spaces or comments. A damaged one is its text.
pub(super) fn words(line: &str) -> impl Iterator<Item = Result<Word, &str>> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let letter = rest.chars().next()?;
        let after = &rest[letter.len_utf8()..];
        let is_numeral = |c: char| matches!(c, '0'..='9' | '.' | '-' | '+');
        let digits = after.find(|c| !is_numeral(c)).unwrap_or(after.len());
        let text;
        (text, rest) = rest.split_at(letter.len_utf8() + digits);
        let number = after[..digits].parse().ok();
        let number = number.filter(|_| letter.is_ascii_uppercase());
        Some(number.map(|number| (letter, number)).ok_or(text))
    })
}

/// A line in capitals, without spaces and comments, and whether it ends inside a `(comment)`.
pub(super) fn strip(line: &[u8]) -> (String, bool) {
    let (mut kept, mut in_comment) = (Vec::new(), false);
    for &byte in line {
        match byte {
            b')' if in_comment => in_comment = false,
            _ if in_comment => {}
            b'(' => in_comment = true,
            b';' => break,
            b' ' | b'\t' => {}
            _ => kept.push(byte.to_ascii_uppercase()),
        }
    }
    (String::from_utf8_lossy(&kept).into_owned(), in_comment)
}

impl Program {
    pub(super) fn load(path: &Path) -> Result<Program, String> {
        let cannot = |error| format!("cannot read {}: {error}", path.display());
        // Opening a pipe or a port would wait, or act on whatever is behind it.
        if !std::fs::metadata(path).map_err(cannot)?.is_file() {
            return Err(format!("{} is not a file", path.display()));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(cannot)?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(format!("{} is larger than 16 MiB", path.display()));
        }
        Program::parse(&bytes).map_err(|cause| format!("{}: {cause}", path.display()))
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Program, String> {
        if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
            return Err("it is saved as UTF-16; save it as UTF-8".into());
        }
        let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
        let lines = bytes.split(|byte| *byte == b'\n').flat_map(|line| {
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            line.split(|byte| *byte == b'\r')
        });
        let (mut program, mut end) = (Program::default(), None);
        for (line, number) in lines.zip(1..) {
            let text = command(line).map_err(|cause| format!("line {number}: {cause}"))?;
            if text.is_empty() {
                continue;
            }
            if let Some(end) = end {
                return Err(format!(
                    "line {number}: the program ends on line {end}, but GRBL would run this too"
                ));
            }
            let is_end = |word| matches!(word, Ok(('M', 2.0 | 30.0)));
            end = words(&text).any(is_end).then_some(number);
            let text = text.into();
            program.lines.push(Line { number, text });
        }
        match program.lines.is_empty() {
            true => Err("it holds no G-code".into()),
            false => Ok(program),
        }
    }

    /// The number of the first line that has a word with this letter.
    pub(super) fn first_with(&self, letter: char) -> Option<usize> {
        let line = self.lines.iter().find(|line| line.text.contains(letter));
        line.map(|line| line.number)
    }

    /// The first line that GRBL would refuse, or that goes where `beyond` objects, as far as that
    /// can be worked out from what is known of the `machine`. `more` are the board's further words.
    pub(super) fn first_mistake(
        &self,
        mut machine: Interpreter,
        more: &[Word],
        beyond: impl Fn(Point) -> Option<String>,
    ) -> Option<(usize, Mistake)> {
        self.lines.iter().find_map(|Line { number, text }| {
            let mistake = match machine.execute(text, more) {
                Err(code) => Some(Mistake::Refused(refusal(text, code, more))),
                Ok(Some(action)) if action.probes => {
                    machine.at = UNKNOWN;
                    None
                }
                Ok(Some(action)) => action
                    .path
                    .into_iter()
                    .find_map(&beyond)
                    .map(Mistake::Beyond),
                Ok(None) => {
                    machine.forget_position();
                    None
                }
            };
            Some((*number, mistake?))
        })
    }
}

/// Why a program must not be started, in words.
pub(super) enum Mistake {
    Refused(String),
    Beyond(String),
}

fn refusal(line: &str, code: u8, more: &[Word]) -> String {
    let is_missing = |word: &Word| !is_supported(*word) && !more.contains(word);
    match words(line)
        .flatten()
        .find(is_missing)
        .filter(|_| code == UNSUPPORTED)
    {
        Some((letter, number)) => format!("GRBL 1.1 has no `{letter}{number}`"),
        None => format!("GRBL would refuse `{line}`: {}", error_words(code)),
    }
}

/// What is to be sent of a line, which may be nothing.
fn command(line: &[u8]) -> Result<String, String> {
    let (text, in_comment) = strip(line);
    if in_comment {
        return Err("a comment is not closed".into());
    }
    // The marks of a tape's ends, and the program's number, which GRBL refuses.
    let numbered = |rest: &str| rest.parse::<u32>().is_ok();
    if text == "%" || text.strip_prefix('O').is_some_and(numbered) {
        return Ok(String::new());
    }
    if text.len() > LONGEST_LINE {
        return Err(format!("GRBL takes at most {LONGEST_LINE} characters"));
    }
    for word in words(&text) {
        let cause = match word {
            Ok(('M', 0.0)) => "M0 waits for an operator; split the program in two there".into(),
            Ok(_) => continue,
            Err(text) if text.starts_with('$') => "a `$` command is not G-code".into(),
            Err(text) if text.starts_with(',') => "write a decimal point, not a comma".into(),
            Err(text) if text.starts_with('/') => "GRBL would run this `/` block anyway".into(),
            Err(text) => format!("{text:?} is not a letter with a number"),
        };
        return Err(cause);
    }
    Ok(text)
}

/// What must hold for any file at all.
#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(dead_code))]
pub(super) fn check_any_program(bytes: &[u8]) {
    let Ok(program) = Program::parse(bytes) else {
        return;
    };
    for Line { text, .. } in &program.lines {
        let harmless = |c| matches!(c, 'A'..='Z' | '0'..='9' | '.' | '-' | '+');
        assert!(text.chars().all(harmless) && text.len() <= LONGEST_LINE);
    }
    program.first_mistake(Interpreter::new([1.0; 3]), &[('M', 6.0)], |_| None);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(file: &[u8]) -> Vec<(usize, String)> {
        let lines = Program::parse(file).unwrap().lines.into_iter();
        lines.map(|line| (line.number, line.text.into())).collect()
    }

    #[test]
    fn files_as_people_save_them_give_the_same_lines() {
        let clean = lines(b"\n\nG1X1.5F100\nM2");
        for file in [
            &b"%\nO1001\ng1 x1.5 f100\nM2\n%\n"[..],
            b"\xEF\xBB\xBF\r\n(ready?)\r\nG1 X1.5\tF100 ; go!\r\nM2\r\n",
            b"(45\xB0 ~ $X)\r\rG1 (a;b) X1.5 F100\rM2 ;(\r",
        ] {
            assert_eq!(lines(file), clean, "{}", file.escape_ascii());
        }
    }

    #[test]
    fn what_is_not_plain_g_code_is_refused_with_its_line_and_cause() {
        for (file, cause) in [
            (&b"G0X1\n$RST=*"[..], "line 2: a `$` command"),
            (b"G0X1!", "line 1: \"!\" is not"),
            (b"G0X1\x18", "is not a letter"),
            (b"G0X1\x91", "is not a letter"),
            (b"G0 X1,5", "decimal point"),
            (b"G0 X1.2.3", "\"X1.2.3\""),
            (b"G0 X1 (oops\nG0 X2)", "not closed"),
            (b"/G0X1", "`/` block"),
            (b"M00", "M0 waits"),
            (b"G0X1\nM30\nO2\nG0X9", "line 4: the program ends on line 2"),
            (b"G0X1 M02\nX9", "line 2: the program ends on line 1"),
            (b"\xFF\xFEG\x00", "UTF-16"),
            (b"; nothing", "no G-code"),
            ("X1".repeat(40).as_bytes(), "at most 79"),
        ] {
            let error = Program::parse(file).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn no_file_gets_a_command_of_its_own_through() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = "G1 X-1.5 y2 ( ) ; \n \r ! ? ~ $ \u{18} é % / 0 .".split(' ');
        let pieces: Vec<&str> = pieces.collect();
        for _ in 0..20_000 {
            let piece = |_| pieces[random.usize(..pieces.len())];
            check_any_program((0..6).map(piece).collect::<String>().as_bytes());
        }
    }
}
