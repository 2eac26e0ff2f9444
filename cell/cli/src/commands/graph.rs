//! `uniflow graph`

use std::path::PathBuf;

use uniflow_control::{Outline, Plan, Registry, TaskId};
use uniflow_value::printable;

use crate::exit::{Exit, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cell file
    cell: PathBuf,
    /// Draw only these sequences or tasks
    #[arg(value_name = "FLOW[.TASK]")]
    only: Vec<String>,
    /// The language of the drawing
    #[arg(long, value_enum, default_value_t = Format::Mermaid)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let plan = registry.load(&args.cell)?;
    let draw = |task| Some(Chart::new(&plan, task, &plan.outline(task)?));
    let tasks_of = |flow| plan.tasks().filter(move |task| task.flow == flow);
    let mut tasks = Vec::new();
    if args.only.is_empty() {
        tasks.extend(plan.tasks());
    }
    for name in &args.only {
        let named = match name.split_once('.') {
            Some((flow, task)) => plan.task(flow, task).map(|task| vec![task]),
            None => plan.flow(name).map(|flow| tasks_of(flow).collect()),
        };
        let named = named.map_err(Exit::bad_input)?;
        if named.iter().all(|task| plan.outline(*task).is_none()) {
            return Err(Exit::bad_input(format!(
                "`{name}` has no steps in the cell file"
            )));
        }
        tasks.extend(named);
    }
    tasks.sort();
    tasks.dedup();
    let charts: Vec<_> = tasks.into_iter().filter_map(draw).collect();
    let lines = match args.format {
        Format::Mermaid => mermaid(&charts),
        Format::Dot => dot(&charts),
    };
    print(lines.join("\n"))
}

/// One task's drawing. Its ids are numbered, so that a user's text is only ever a label.
struct Chart {
    id: String,
    title: String,
    /// Each with its id, and the lines of its label.
    nodes: Vec<(String, Shape, Vec<String>)>,
    /// From, to, and a label of ours.
    edges: Vec<(String, String, &'static str)>,
}

#[derive(Clone, Copy)]
enum Shape {
    Terminal,
    Step,
    Choice,
}

impl Chart {
    fn new(plan: &Plan, task: TaskId, outline: &Outline) -> Chart {
        let id = format!("t{}_{}", task.flow, task.task);
        let node = |name: &str| format!("{id}_{name}");
        let step = |index: usize| node(&index.to_string());
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        let mut terminal = |name: &str, label: &str| {
            nodes.push((node(name), Shape::Terminal, vec![label.to_owned()]));
            node(name)
        };
        let start = terminal("start", "start");
        // Each way out has an end of its own: a shared one would join the branches and the cleanup.
        let first = outline.start.map_or_else(|| terminal("empty", "end"), step);
        edges.push((start, first, ""));
        edges.extend(
            outline
                .cleanup
                .map(|first| (terminal("cleanup", "cleanup"), step(first), "")),
        );
        for (index, one) in outline.steps.iter().enumerate() {
            for (way, (label, to)) in one.next.iter().enumerate() {
                let to = to.map_or_else(|| terminal(&format!("{index}_{way}"), "end"), step);
                edges.push((step(index), to, *label));
            }
        }
        for (index, one) in outline.steps.iter().enumerate() {
            let decides = one
                .next
                .iter()
                .any(|(label, _)| matches!(*label, "true" | "again"));
            let shape = if decides { Shape::Choice } else { Shape::Step };
            nodes.push((step(index), shape, vec![one.name.clone(), one.does.clone()]));
        }
        let title = plan.label(task);
        Chart {
            id,
            title,
            nodes,
            edges,
        }
    }
}

fn is_exceptional(label: &str) -> bool {
    matches!(label, "retry" | "timeout" | "catch")
}

fn mermaid(charts: &[Chart]) -> Vec<String> {
    let mut lines = vec!["flowchart TB".to_owned()];
    for chart in charts {
        lines.push(format!(
            "  subgraph {}[\"{}\"]",
            chart.id,
            mermaid_text(&chart.title)
        ));
        lines.push("    direction TB".into());
        for (id, shape, label) in &chart.nodes {
            let label: Vec<_> = label.iter().map(|line| mermaid_text(line)).collect();
            let (open, close) = match shape {
                Shape::Terminal => ("([", "])"),
                Shape::Step => ("[", "]"),
                Shape::Choice => ("{{", "}}"),
            };
            lines.push(format!("    {id}{open}\"{}\"{close}", label.join("<br>")));
        }
        for (from, to, label) in &chart.edges {
            let arrow = if is_exceptional(label) { "-.->" } else { "-->" };
            let label = if label.is_empty() {
                String::new()
            } else {
                format!("|{label}|")
            };
            lines.push(format!("    {from} {arrow}{label} {to}"));
        }
        lines.push("  end".into());
    }
    lines
}

/// Mermaid reads HTML, Markdown, formulas and icons in a label, so punctuation goes as entity codes.
fn mermaid_text(text: &str) -> String {
    let text: Vec<char> = printable(text).chars().collect();
    let is_letter = |at: usize| text.get(at).is_some_and(|c| c.is_alphanumeric());
    let escape = |(at, c): (usize, &char)| match c {
        '_' | '.' if at > 0 && is_letter(at - 1) && is_letter(at + 1) => c.to_string(),
        // `$$` starts a formula and `fa:fa-` an icon even as entities, unless a zero-width space parts them.
        '$' | ':' if matches!(text.get(at + 1), Some('$' | 'f')) => {
            format!("#{};#8203;", *c as u32)
        }
        '(' | ')' | ',' | '?' => c.to_string(),
        _ if c.is_ascii_punctuation() => format!("#{};", *c as u32),
        _ => c.to_string(),
    };
    text.iter().enumerate().map(escape).collect()
}

fn dot(charts: &[Chart]) -> Vec<String> {
    let text = |text: &str| {
        printable(text)
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    };
    let mut lines = vec!["digraph cell {".to_owned()];
    lines.extend(["graph", "node", "edge"].map(|all| format!("  {all} [fontname=sans]")));
    for chart in charts {
        lines.push(format!("  subgraph cluster_{} {{", chart.id));
        lines.push(format!("    label=\"{}\"", text(&chart.title)));
        for (id, shape, label) in &chart.nodes {
            let label: Vec<_> = label.iter().map(|line| text(line)).collect();
            let shape = match shape {
                Shape::Terminal => "oval",
                Shape::Step => "box",
                Shape::Choice => "hexagon",
            };
            lines.push(format!(
                "    {id} [shape={shape}, label=\"{}\"]",
                label.join(r"\n")
            ));
        }
        for (from, to, label) in &chart.edges {
            let style = if is_exceptional(label) {
                "dashed"
            } else {
                "solid"
            };
            lines.push(format!(
                "    {from} -> {to} [label=\"{label}\", style={style}]"
            ));
        }
        lines.push("  }".into());
    }
    lines.push("}".into());
    lines
}
