//! Patterns such as `S S {weight:float} g`, which both read a line and write one.

use regex_lite::Regex;
use uniflow_value::{Args, Type, Value, suggest};

const LONGEST: usize = 256;
/// The longest line that is matched, not counting a list of numbers at its end.
const LONGEST_MATCH: usize = 4096;
const TYPES: [(&str, Type); 4] = [
    ("text", Type::Text),
    ("int", Type::Int),
    ("float", Type::Float),
    ("floats", Type::Any),
];

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    parts: Vec<Part>,
    /// It has a group for each part that is no literal, and ends before a list.
    regex: Regex,
}

/// A field or a wildcard may have a fixed width. A field of [`Type::Any`] is a list of numbers.
#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Field(String, Type, Option<usize>),
    /// `{_}`
    Anything(Option<usize>),
}

impl Part {
    /// Whether it is a field or a wildcard whose end must be shown by what follows.
    fn is_open(&self) -> bool {
        matches!(self, Part::Field(_, _, None) | Part::Anything(None))
    }

    fn takes_anything(&self) -> bool {
        matches!(
            self,
            Part::Field(_, Type::Text, None) | Part::Anything(None)
        )
    }
}

/// Whether `name` can name a signal, a task or an argument.
pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn field(inside: &str) -> Result<Part, String> {
    let width = inside
        .rsplit_once(':')
        .and_then(|(rest, width)| Some((rest, width.trim().parse().ok()?)));
    let (inside, width) = width.map_or((inside, None), |(rest, width)| (rest, Some(width)));
    let (name, ty) = inside.split_once(':').unwrap_or((inside, "text"));
    let (name, ty) = (name.trim(), ty.trim());
    match TYPES.iter().find(|(known, _)| *known == ty) {
        _ if width.is_some_and(|width| !(1..=LONGEST).contains(&width)) => {
            Err(format!("a width is from 1 to {LONGEST}"))
        }
        Some((_, Type::Any)) if width.is_some() => Err("a list has no width".into()),
        _ if inside == "_" => Ok(Part::Anything(width)),
        _ if !is_name(name) => Err(format!("{name:?} is not a name for a field")),
        Some((_, ty)) => Ok(Part::Field(name.into(), *ty, width)),
        None => {
            let hint = suggest(ty, TYPES.map(|(name, _)| name));
            Err(format!("{ty:?} is not a type; {hint}"))
        }
    }
}

fn parts(mut text: &str) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    while let Some(first) = text.chars().next() {
        let doubled = text.starts_with("{{") || text.starts_with("}}");
        if first == '{' && !doubled {
            let (inside, rest) = text[1..].split_once('}').ok_or("a `{` is not closed")?;
            if parts
                .iter()
                .any(|part| matches!(part, Part::Field(_, Type::Any, _)))
            {
                return Err("a list must be the last field".into());
            } else if parts.last().is_some_and(Part::is_open) {
                return Err("two fields touch, so the end of the first is not known".into());
            }
            parts.push(field(inside)?);
            text = rest;
            continue;
        }
        match parts.last_mut() {
            Some(Part::Literal(literal)) => literal.push(first),
            _ => parts.push(Part::Literal(first.into())),
        }
        text = &text[first.len_utf8() + usize::from(doubled)..];
    }
    Ok(parts)
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Pattern, String> {
        if text.len() > LONGEST {
            return Err(format!("a pattern has at most {LONGEST} characters"));
        }
        let parts = parts(text)?;
        let has_columns = parts
            .iter()
            .any(|part| !part.is_open() && !matches!(part, Part::Literal(_)));
        let mut regex = String::from("(?s)^");
        let mut end = match parts.last() {
            Some(Part::Field(_, Type::Text, _)) => "$",
            _ => " *$",
        };
        for part in &parts {
            // Instruments pad numbers with spaces, after the sign too.
            regex += &match part {
                Part::Literal(literal) => {
                    let pieces: Vec<_> = literal.split(' ').map(regex_lite::escape).collect();
                    // Beside fields of fixed width, every space is a column.
                    pieces.join(if has_columns { " " } else { " +" })
                }
                Part::Field(_, _, Some(width)) | Part::Anything(Some(width)) => {
                    format!("(.{{{width}}})")
                }
                Part::Field(_, Type::Int, _) => " *([-+]? *[0-9]+)".into(),
                Part::Field(_, Type::Float, _) => {
                    r" *([-+]? *(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)".into()
                }
                Part::Field(_, Type::Any, _) => {
                    end = "";
                    break;
                }
                Part::Field(..) => "(.+?)".into(),
                Part::Anything(_) => "(.*?)".into(),
            };
        }
        let regex = Regex::new(&(regex + end)).map_err(|error| error.to_string())?;
        let pattern = Pattern { parts, regex };
        for (index, (name, _)) in pattern.fields().enumerate() {
            if pattern.fields().take(index).any(|(other, _)| other == name) {
                return Err(format!("it has the field `{name}` twice"));
            }
        }
        Ok(pattern)
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, Type)> {
        self.parts.iter().filter_map(|part| match part {
            Part::Field(name, ty, _) => Some((name.as_str(), *ty)),
            _ => None,
        })
    }

    pub(super) fn has_wildcard(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Anything(_)))
    }

    /// Whether it has neither a field nor a wildcard.
    pub(super) fn is_literal(&self) -> bool {
        self.parts
            .iter()
            .all(|part| matches!(part, Part::Literal(_)))
    }

    /// The text field that it ends with, if it does.
    pub(super) fn open_end(&self) -> Option<&str> {
        match self.parts.last()? {
            Part::Field(name, Type::Text, None) => Some(name),
            _ => None,
        }
    }

    pub(super) fn has_list(&self) -> bool {
        self.fields().any(|(_, ty)| ty == Type::Any)
    }

    /// The fields of `line`, if the whole of it fits.
    pub(super) fn read(&self, line: &str) -> Option<Args> {
        let head = (0..=line.len().min(LONGEST_MATCH))
            .rev()
            .find_map(|end| line.get(..end))?;
        let found = self
            .regex
            .captures(head)
            .filter(|_| head.len() == line.len() || self.has_list())?;
        let mut groups = found.iter().skip(1);
        // What each part has matched, where that is not a literal.
        let texts: Vec<&str> = (self.parts.iter())
            .map(|part| match part {
                Part::Literal(_) => Some(""),
                Part::Field(_, Type::Any, _) => line.get(found.get(0)?.end()..),
                _ => Some(groups.next()??.as_str()),
            })
            .collect::<Option<_>>()?;
        let mut values = Args::new();
        for (index, part) in self.parts.iter().enumerate() {
            let Part::Field(name, ty, width) = part else {
                continue;
            };
            let text = texts[index];
            let value = match (ty, self.parts.get(index + 1)) {
                (Type::Any, Some(Part::Literal(end))) => {
                    list(text.trim_end().strip_suffix(end.trim_end())?)?
                }
                (Type::Any, _) => list(text)?,
                (Type::Text, _) if width.is_some() => text.trim_end_matches(' ').into(),
                (Type::Text, _) => text.into(),
                _ if width.is_none() && self.is_cut(index, *ty, &texts) => return None,
                _ => number(text, *ty)?,
            };
            values.insert(name.into(), value);
        }
        Some(values)
    }

    /// Whether a wildcard or a text beside the number at `index` may have taken a part of it: its
    /// minus sign, or its digits on the other side of a decimal mark or a thousands separator.
    fn is_cut(&self, index: usize, ty: Type, texts: &[&str]) -> bool {
        let neighbour = |literal: Option<usize>, other: Option<usize>| match (
            self.parts.get(literal?)?,
            self.parts.get(other?)?,
        ) {
            (Part::Literal(mark), part) if part.takes_anything() => {
                Some((mark.as_str(), texts[other?]))
            }
            _ => None,
        };
        let is_digit = |c: char| c.is_ascii_digit();
        let is_decimal_mark = |mark| ty == Type::Float && matches!(mark, "," | ".");
        let own = texts[index];
        let cut_before =
            neighbour(index.checked_sub(1), index.checked_sub(2)).is_some_and(|(mark, before)| {
                let lost_sign = mark.trim().is_empty()
                    && before.trim_end().ends_with('-')
                    && !own.starts_with(['-', '+']);
                let after_digits = before.ends_with(is_digit);
                let is_fraction = is_decimal_mark(mark) && own.chars().all(is_digit);
                let is_thousands = matches!(mark, "," | " " | "'")
                    && own.chars().take_while(|c| is_digit(*c)).count() == 3
                    && before.trim_end_matches(is_digit).ends_with(['-', '+']);
                lost_sign || (after_digits && (is_fraction || is_thousands))
            });
        let cut_after = neighbour(Some(index + 1), Some(index + 2)).is_some_and(|(mark, after)| {
            is_decimal_mark(mark)
                && after.starts_with(is_digit)
                && (mark == "." || !own.contains('.'))
        });
        cut_before || cut_after
    }

    /// The first of `values` that is too long for its field.
    pub(super) fn too_wide(&self, values: &Args) -> Option<&str> {
        self.parts.iter().find_map(|part| match part {
            Part::Field(name, _, Some(width)) => {
                (written(values.get(name)?, Some(*width)).chars().count() > *width)
                    .then_some(name.as_str())
            }
            _ => None,
        })
    }

    /// The line that has these values in its fields. One that is not given is left empty.
    pub(super) fn write(&self, values: &Args) -> String {
        let text = |part: &Part| match part {
            Part::Literal(literal) => literal.clone(),
            Part::Field(name, _, width) => values
                .get(name)
                .map(|value| written(value, *width))
                .unwrap_or_default(),
            Part::Anything(width) => "_".repeat(width.unwrap_or(1)),
        };
        self.parts.iter().map(text).collect()
    }
}

/// A number with padding around it, and after its sign.
fn number(text: &str, ty: Type) -> Option<Value> {
    let text = text.trim_matches(' ');
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let text = [
        &text[..text.len() - digits.len()],
        digits.trim_start_matches(' '),
    ]
    .concat();
    let value = match ty {
        Type::Int => Value::Int(text.parse().ok()?),
        _ => Value::Float(text.parse().ok()?),
    };
    value.is_finite().then_some(value)
}

/// Numbers with one sort of separator between them: semicolons, commas or spaces.
fn list(text: &str) -> Option<Value> {
    let numbers: Option<_> = match [';', ','].into_iter().find(|mark| text.contains(*mark)) {
        Some(mark) => text
            .split(mark)
            .map(|one| number(one, Type::Float))
            .collect(),
        None if text.trim().is_empty() => None,
        None => text
            .split_whitespace()
            .map(|one| number(one, Type::Float))
            .collect(),
    };
    numbers.map(Value::List)
}

/// A value as it stands in a line. To a width, text is padded with spaces, and numbers with zeros.
fn written(value: &Value, width: Option<usize>) -> String {
    match (value, width) {
        (Value::Text(text), width) => format!("{text:0$}", width.unwrap_or(0)),
        (Value::List(items), _) => items
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(","),
        (Value::Int(number), Some(width)) => format!("{number:0width$}"),
        (Value::Float(number), Some(width)) => {
            let rounded = (0..width)
                .rev()
                .map(|decimals| format!("{number:0width$.decimals$}"));
            let mut choices = std::iter::once(format!("{number:0width$}")).chain(rounded);
            choices
                .find(|text| text.len() <= width)
                .unwrap_or_else(|| number.to_string())
        }
        _ => value.to_string(),
    }
}

/// What must hold for any pattern and any line at all.
#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(dead_code))]
pub(super) fn check_any_pattern(pattern: &str, line: &str) {
    let Ok(pattern) = Pattern::parse(pattern) else {
        return;
    };
    if let Some(values) = pattern.read(line) {
        let found = values.iter().map(|(name, v)| (name.as_str(), v.ty()));
        assert!(found.eq(pattern.fields()) && values.values().all(Value::is_finite));
        let mut texts = values.values().filter_map(Value::as_str);
        assert!(texts.all(|text| line.contains(text)));
        pattern.write(&values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pattern: &str, line: &str) -> Option<Vec<Value>> {
        let values = Pattern::parse(pattern).unwrap().read(line)?;
        Some(values.into_values().collect())
    }

    #[test]
    fn lines_of_real_instruments_are_read() {
        for (pattern, line, value) in [
            ("S S {w:float} g", "S S     100.05 g", 100.05.into()),
            ("S {_} {w:float} g", "S D -   12.5 g ", Value::from(-12.5)),
            ("ST,{w:float} kg", "ST,+0001.250  kg", 1.25.into()),
            ("{v:float}", "+1.25000E-03", 0.00125.into()),
            ("\u{2}{n:int}pcs", "\u{2}  0042pcs", 42.into()),
            ("{code}", "007 A\u{1d}.* ", "007 A\u{1d}.* ".into()),
            ("{{{n:int}}}", "{5}", 5.into()),
        ] {
            assert_eq!(read(pattern, line), Some(vec![value]), "{line}");
        }
    }

    #[test]
    fn a_line_that_nearly_fits_gives_no_value() {
        for line in [
            "S S 12,5 g",
            "S S 12.5 kg",
            "S D 1 g",
            "S S  g",
            "S S 1e999 g",
            "xS S 1 g",
        ] {
            assert_eq!(read("S S {w:float} g", line), None, "{line}");
        }
        assert_eq!(read("{_} {w:float} g", "N 12,5 g"), None);
        assert_eq!(read("{n:int}", "99999999999999999999"), None);
        assert_eq!(read("a.c", "abc"), None);
    }

    #[test]
    fn a_wildcard_never_takes_a_sign_or_digits_of_a_number() {
        for (pattern, line, value) in [
            ("{_} {w:float}kg", "ST,NT,+  1.234kg", Some(1.234)),
            ("{_} {w:float}kg", "ST,NT,-  1.234kg", None),
            ("{_} {w:float}kg", "ST,NT -  1.234kg", Some(-1.234)),
            ("{_},{w:float} g", "ST,+00123.45  g", Some(123.45)),
            ("{_},{w:float} g", "ST,+00123,45  g", None),
            ("{_},{w:float} g", "ST,+1,234.5 g", None),
            ("{_},{w:float}", "CH1,45.5", Some(45.5)),
            ("{w:float},{_}", "123,45,g", None),
            ("{w:float},{_}", "123.4,5,g", Some(123.4)),
        ] {
            assert_eq!(
                read(pattern, line),
                value.map(|value| vec![value.into()]),
                "{line}"
            );
        }
    }

    #[test]
    fn fields_of_fixed_width_may_touch() {
        let pattern = "{_:2}{n:int:3}{w:float:7} {unit:2}";
        assert_eq!(
            read(pattern, "ST012-  1.25 g "),
            Some(vec![12.into(), (-1.25).into(), "g".into()])
        );
        for line in ["ST012- 1.25 g ", "ST0 2-  1.25 g ", "ST012    inf g "] {
            assert_eq!(read(pattern, line), None, "{line}");
        }
        let pattern = Pattern::parse("{n:int:3}{w:float:5}").unwrap();
        let values = |n: i64| Args::from([("n".into(), n.into()), ("w".into(), (-1.2345).into())]);
        assert_eq!(pattern.write(&values(7)), "007-1.23");
        assert_eq!(
            (
                pattern.too_wide(&values(7)),
                pattern.too_wide(&values(1000))
            ),
            (None, Some("n"))
        );
    }

    #[test]
    fn a_list_is_all_numbers_or_nothing() {
        let list = Value::List([1.0, -2.5, 300.0].map(Value::from).into());
        for line in [
            "W 3:1,-2.5,3e2 V",
            "W 3: 1 -2.5 +300 V",
            "W 3:1; -2.5; 300 V",
        ] {
            assert_eq!(
                read("W {_}:{wave:floats} V", line),
                Some(vec![list.clone()]),
                "{line}"
            );
        }
        for line in ["1,,2", "1,x", "1,5;2,5", ""] {
            assert_eq!(read("{wave:floats}", line), None, "{line}");
        }
    }

    #[test]
    fn a_bad_pattern_is_refused_with_its_cause() {
        for (pattern, cause) in [
            ("{weight", "not closed"),
            ("{weight:flaot}", "did you mean `float`"),
            ("{}", "not a name"),
            ("{_}{w:float}", "two fields touch"),
            ("{a} {a}", "twice"),
            ("{a:floats};{b}", "last field"),
            ("{a:int:0}", "a width"),
        ] {
            let error = Pattern::parse(pattern).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn any_pattern_gives_values_of_its_types_or_none() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut text = |pieces: &[&str]| {
            let count = random.usize(..5);
            let piece = |_| pieces[random.usize(..pieces.len())];
            (0..count).map(piece).collect::<String>()
        };
        for _ in 0..3000 {
            let pattern = text(&[
                "{a}",
                "{b:int}",
                "{c:float}",
                "{_}",
                "{d:float:2}",
                "{e:floats}",
                ",",
                " ",
                "{",
                "}",
                "é",
                "(",
            ]);
            check_any_pattern(&pattern, &text(&["1", "-", ".", " ", "e999", "é", "("]));
        }
    }

    #[test]
    fn what_a_pattern_writes_it_reads_back() {
        let pattern = Pattern::parse("[{code}] {n:int},{w:float} g").unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let code: String = (0..random.usize(1..9))
                .map(|_| random.char('!'..='Z'))
                .collect();
            let weight = (random.f64() - 0.5) * 10f64.powi(random.i32(-8..20));
            let values = [code.into(), random.i64(..).into(), weight.into()];
            let values: Args = ["code", "n", "w"]
                .map(String::from)
                .into_iter()
                .zip(values)
                .collect();
            assert_eq!(pattern.read(&pattern.write(&values)), Some(values));
        }
    }
}
