//! Patterns such as `S S {weight:float} g`, which both read a line and write one.

use regex_lite::Regex;
use uniflow_value::{Args, Type, Value, suggest};

const LONGEST: usize = 256;
const TYPES: [(&str, Type); 3] = [
    ("text", Type::Text),
    ("int", Type::Int),
    ("float", Type::Float),
];

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    parts: Vec<Part>,
    regex: Regex,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Field(String, Type),
    /// `{_}`
    Anything,
}

/// Whether `name` can name a signal, a task or an argument.
pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn field(inside: &str) -> Result<Part, String> {
    let (name, ty) = inside.split_once(':').unwrap_or((inside, "text"));
    let (name, ty) = (name.trim(), ty.trim());
    match TYPES.iter().find(|(known, _)| *known == ty) {
        _ if inside == "_" => Ok(Part::Anything),
        _ if !is_name(name) => Err(format!("{name:?} is not a name for a field")),
        Some((_, ty)) => Ok(Part::Field(name.into(), *ty)),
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
            if matches!(parts.last(), Some(Part::Field(..) | Part::Anything)) {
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
        let mut regex = String::from("(?s)^");
        for part in &parts {
            // Instruments pad numbers with spaces, after the sign too.
            regex += &match part {
                Part::Literal(literal) => {
                    let pieces: Vec<_> = literal.split(' ').map(regex_lite::escape).collect();
                    pieces.join(" +")
                }
                Part::Field(_, Type::Int) => " *([-+]? *[0-9]+)".into(),
                Part::Field(_, Type::Float) => {
                    r" *([-+]? *(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)".into()
                }
                Part::Field(..) => "(.+?)".into(),
                Part::Anything => ".*?".into(),
            };
        }
        let padding = match parts.last() {
            Some(Part::Field(_, Type::Text)) => "$",
            _ => " *$",
        };
        let regex = Regex::new(&(regex + padding)).map_err(|error| error.to_string())?;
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
            Part::Field(name, ty) => Some((name.as_str(), *ty)),
            _ => None,
        })
    }

    pub(super) fn has_wildcard(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Anything))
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
            Part::Field(name, Type::Text) => Some(name),
            _ => None,
        }
    }

    /// The fields of `line`, if the whole of it fits.
    pub(super) fn read(&self, line: &str) -> Option<Args> {
        let found = self.regex.captures(line)?;
        let mut values = Args::new();
        for ((name, ty), text) in self.fields().zip(found.iter().skip(1)) {
            let text = text?.as_str();
            let value = match ty {
                Type::Int => Value::Int(text.replace(' ', "").parse().ok()?),
                Type::Float => Value::Float(text.replace(' ', "").parse().ok()?),
                _ => text.into(),
            };
            values.insert(name.into(), Some(value).filter(Value::is_finite)?);
        }
        Some(values)
    }

    /// The line that has these values in its fields. One that is not given is left empty.
    pub(super) fn write(&self, values: &Args) -> String {
        let text = |part: &Part| match part {
            Part::Literal(literal) => literal.clone(),
            Part::Field(name, _) => match values.get(name) {
                Some(Value::Text(text)) => text.to_string(),
                other => other.map(Value::to_string).unwrap_or_default(),
            },
            Part::Anything => "_".into(),
        };
        self.parts.iter().map(text).collect()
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
        assert!(texts.all(|text| !text.is_empty() && line.contains(text)));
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
    fn a_bad_pattern_is_refused_with_its_cause() {
        for (pattern, cause) in [
            ("{weight", "not closed"),
            ("{weight:flaot}", "did you mean `float`"),
            ("{}", "not a name"),
            ("{_}{w:float}", "two fields touch"),
            ("{a} {a}", "twice"),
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
