//! `uniflow records`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use indexmap::IndexSet;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use uniflow_control::Registry;
use uniflow_store::{Filter, KINDS, Reader, Record};
use uniflow_value::Value;

use crate::exit::{Exit, complain, error_line, output};

/// The columns that every record has. One for each field follows.
const COLUMNS: [&str; 5] = ["time", "kind", "source", "recipe", "cell_hash"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cell file, whose state folder is read
    #[arg(required_unless_present = "state")]
    cell: Option<PathBuf>,
    /// Read this state folder instead
    #[arg(long, value_name = "FOLDER")]
    state: Option<PathBuf>,
    /// Read the records of simulated runs, which keep them only in a named folder
    #[arg(long, requires = "state")]
    sim: bool,
    /// Only records of this kind; can be repeated
    #[arg(long, value_parser = KINDS)]
    kind: Vec<String>,
    /// Only from this time on: 2027-01-15 or "2027-01-15 06:00", local unless it ends in Z or +01:00
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<SystemTime>,
    /// What to write
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// CSV for a spreadsheet, in which text stays text
    Csv,
    /// CSV for a program, with text as it is
    RawCsv,
    /// JSON Lines
    Jsonl,
}

fn time(text: &str) -> Result<SystemTime, String> {
    if let Ok(time) = text.parse::<Timestamp>() {
        return time.try_into().map_err(|error| format!("{error}"));
    }
    let hint = |_| "write a time like 2027-01-15, \"2027-01-15 06:00\" or 2027-01-15T05:00Z";
    let local: DateTime = text.parse().map_err(hint)?;
    let time = TimeZone::system()
        .to_ambiguous_timestamp(local)
        .unambiguous();
    let hint = |_| "the clocks changed at that time, so add its offset, as in +01:00";
    time.map_err(hint)?
        .try_into()
        .map_err(|error| format!("{error}"))
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let folder = match (args.state, args.cell) {
        (Some(folder), _) => folder,
        (None, cell) => {
            let plan = registry.load(cell.unwrap_or_default())?;
            uniflow_control::state_folder(&plan).map_err(Exit::bad_input)?
        }
    };
    let filter = Filter {
        kinds: args.kind,
        since: args.since,
        until: args.until,
    };
    if matches!((filter.since, filter.until), (Some(since), Some(until)) if since >= until) {
        return Err(Exit::bad_input(
            "--until must be later than --since; a date alone means the start of that day",
        ));
    }
    let reader = Reader::open(&folder, args.sim).map_err(|error| {
        match !args.sim && Reader::open(&folder, true).is_ok() {
            true => Exit::bad_input(format!("{error}. For the simulated runs there, add --sim")),
            false => Exit::bad_input(error),
        }
    })?;

    let mut ended = Ok(());
    let records = reader.records(&filter).filter_map(|read| {
        let report = |error| {
            complain(error_line(error));
            ended = Err(Exit::FAILED);
        };
        read.map_err(report).ok()
    });
    let out = BufWriter::new(io::stdout().lock());
    let written = match args.format {
        Format::Jsonl => write_json(out, records),
        format => {
            // A pass of its own finds the columns, so that no record need be kept in memory.
            let all = reader.records(&filter).flatten();
            let fields = all.flat_map(|record| record.fields.into_keys()).collect();
            write_csv(out, format, &fields, records)
        }
    };
    output(written).and(ended)
}

fn write_json(mut out: impl Write, records: impl Iterator<Item = Record>) -> io::Result<()> {
    for record in records {
        serde_json::to_writer(&mut out, &record)?;
        out.write_all(b"\n")?;
    }
    out.flush()
}

fn write_csv(
    mut out: impl Write,
    format: Format,
    fields: &IndexSet<String>,
    records: impl Iterator<Item = Record>,
) -> io::Result<()> {
    let text = |text: &str| match format {
        Format::Csv => as_text(text),
        _ => text.to_owned(),
    };
    let cell = |value: &Value| match value {
        Value::Text(value) => text(value),
        // A spreadsheet keeps 15 digits of a number.
        Value::Int(n) if n.unsigned_abs() >= 10_u64.pow(15) => text(&n.to_string()),
        Value::Float(x) if !x.is_finite() => text(&x.to_string()),
        Value::List(_) | Value::Map(_) => text(&serde_json::to_string(value).unwrap_or_default()),
        other => other.to_string(),
    };
    if format == Format::Csv {
        // Without this mark Excel does not read the file as UTF-8.
        out.write_all("\u{feff}".as_bytes())?;
    }
    let mut table = csv::Writer::from_writer(out);
    let mut row = |cells: Vec<String>| {
        table
            .write_record(cells)
            .map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
    };

    let headings = fields.iter().map(|name| match COLUMNS.contains(&&**name) {
        true => format!("fields.{name}"),
        false => text(name),
    });
    row(COLUMNS
        .map(String::from)
        .into_iter()
        .chain(headings)
        .collect())?;
    for record in records {
        let time = Timestamp::try_from(record.time).map_err(io::Error::other)?;
        let mut cells = vec![format!("{time:.3}")];
        let about = [record.kind, record.source, record.recipe, record.cell_hash];
        cells.extend(about.iter().map(|about| text(about)));
        let values = fields.iter().map(|name| record.fields.get(name));
        cells.extend(values.map(|value| value.map(cell).unwrap_or_default()));
        row(cells)?;
    }
    table.flush()
}

/// What makes a spreadsheet show exactly `text`. Quotes do not stop it from making a number of
/// `0012`, a date of `MAR1` or a formula of `=A1`, so all but plain words become `="0012"`.
fn as_text(text: &str) -> String {
    let is_word = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphabetic() || "_.".contains(c))
        && !["true", "false"].contains(&&*text.to_lowercase());
    if is_word || text.is_empty() {
        return text.to_owned();
    }
    // Excel takes 255 UTF-16 units between quotes. A control character would end the formula,
    // and a semicolon the cell, where that is the separator.
    let (mut formula, mut length) = (String::from("=\""), 0);
    for c in text.chars() {
        match c {
            '"' => formula.push_str("\"\""),
            '\0'..' ' | ';' => formula.push_str(&format!("\"&CHAR({})&\"", c as u32)),
            _ => formula.push(c),
        }
        length += 1;
        if length % 120 == 0 {
            formula.push_str("\"&\"");
        }
    }
    formula + "\""
}
