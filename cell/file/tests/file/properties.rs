use fastrand::Rng;
use uniflow_file::parse_args;
use uniflow_value::{Args, Type, Value};

use crate::{bare, compile, decode, eval, value};

fn soup(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..most))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

const YAML: &[&str] = &[
    "a", "b", "한", "e\u{301}", "1", "5", "0", ",", ", ", ": ", ":", "\n", "\r\n", "\r", "  ",
    "\t", "- ", "[", "]", "{", "}", "&a ", "*a", "<<: ", "!", "!!str ", "\"", "'", "\\", "#", "|",
    ">", "? ", "---", "...", "\u{feff}", "\u{1b}", "~", "${", "%", "\u{85}",
];

fn any_value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => rng.bool().into(),
        1 => (rng.i64(..) >> rng.u8(..64)).into(),
        2 => ((rng.f64() - 0.5) * 10f64.powi(rng.i32(-30..30))).into(),
        3 => soup(rng, YAML, 5).replace('\u{301}', "").into(),
        4 => Vec::from_iter((0..rng.u8(..4)).map(|_| any_value(rng, depth - 1))).into(),
        _ => any_args(rng, depth - 1).into(),
    }
}

fn any_args(rng: &mut Rng, depth: usize) -> Args {
    let field = |rng: &mut Rng| {
        (
            soup(rng, YAML, 3).replace('\u{301}', ""),
            any_value(rng, depth),
        )
    };
    (0..rng.u8(..4)).map(|_| field(rng)).collect()
}

#[test]
fn whatever_a_json_library_writes_is_read_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let args = any_args(&mut rng, 3);
        for json in [
            serde_json::to_string(&args),
            serde_json::to_string_pretty(&args),
        ] {
            let json = json.unwrap();
            assert_eq!(parse_args(&json).as_ref(), Ok(&args), "{json}");
            assert_eq!(decode::<Args>(&json).as_ref(), Ok(&args), "{json}");
        }
    }
}

#[test]
fn any_text_gives_a_value_or_a_printable_report() {
    let mut rng = Rng::with_seed(2);
    let mut taken = 0;
    for _ in 0..10_000 {
        let text = soup(&mut rng, YAML, 14);
        let direct = value(&text);
        assert_eq!(
            direct.as_ref().ok(),
            decode(&text).ok().as_ref(),
            "{text:?}"
        );
        taken += usize::from(direct.is_ok());
        for report in direct
            .err()
            .into_iter()
            .chain(compile(&text, Type::Any).err())
        {
            let printed = report.to_string();
            assert!(
                !printed.contains(|c: char| c.is_control() && c != '\n'),
                "{printed:?}"
            );
        }
    }
    assert!(taken > 500, "{taken}");
}

#[test]
fn an_expression_that_compiles_gives_its_type_or_a_fault() {
    let pieces = [
        "count", "io.air", "io.part", "name", "reply", ".pose", "[0]", "1", "0", "2.5", "true",
        "'한'", "+", "-", "*", "/", "%", "<", "==", "&&", "||", "!", "?", ":", "(", ")", "min(",
        "abs(", ",", " ", "=", "é", "${", "}",
    ];
    let mut rng = Rng::with_seed(3);
    let mut evaluated = 0;
    for _ in 0..20_000 {
        let text = soup(&mut rng, &pieces, 7);
        if let Ok(expr) = bare(&text)
            && let Ok(result) = eval(&expr)
        {
            assert!(expr.ty() == Type::Any || expr.ty() == result.ty(), "{text}");
            evaluated += 1;
        }
    }
    assert!(evaluated > 500, "{evaluated}");
}

/// A sum of products, written with only the brackets that it needs, and its value.
fn arithmetic(rng: &mut Rng, depth: usize) -> (String, f64) {
    let (mut text, mut sum) = (String::new(), 0.0);
    for _ in 0..rng.u8(1..4) {
        let (sign, mut product) = [("+1", 1.0), ("-1", -1.0)][rng.usize(..2)];
        text += sign;
        for _ in 0..rng.u8(1..3) {
            let (factor, x) = match rng.u8(..if depth == 0 { 3 } else { 4 }) {
                0 => ("count".into(), 7.0),
                1 => ("-io.air".into(), -4.5),
                2 => ("3".into(), 3.0),
                _ => {
                    let (inner, x) = arithmetic(rng, depth - 1);
                    (format!("({inner})"), x)
                }
            };
            let divide = x != 0.0 && rng.bool();
            text += &format!("{}{factor}", if divide { " / " } else { "*" });
            product = if divide { product / x } else { product * x };
        }
        sum += product;
    }
    (text, sum)
}

#[test]
fn arithmetic_agrees_with_the_machine() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..1000 {
        let (text, wanted) = arithmetic(&mut rng, 2);
        assert_eq!(
            eval(&bare(&text).unwrap()).unwrap().as_f64(),
            Some(wanted),
            "{text}"
        );
    }
}
