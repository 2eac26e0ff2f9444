//! The node's parameters.

use std::net::SocketAddr;

use r2r::ParameterValue::{self, Bool, Integer, String as Text};
use uniflow_control::Realtime;
use uniflow_file::{Node, Problems, Source};
use uniflow_value::{TimeSpan, suggest};

use crate::ros::parameters::Declared;

/// The parameters, with the values that the command line and parameter files give them.
pub(crate) fn declare(node: &r2r::Node) -> Result<Vec<Declared>, String> {
    let wiring = |name, value, description| Declared {
        name,
        description,
        value,
        read_only: false,
        check: |_| Ok(()),
    };
    let at_start = |name, value, description| Declared {
        read_only: true,
        ..wiring(name, value, description)
    };
    let mut declared = vec![
        wiring("cell", Text(String::new()), "The cell file"),
        wiring(
            "sim",
            Bool(false),
            "Simulate every device, and open no real link",
        ),
        Declared {
            check: address,
            ..wiring(
                "http",
                Text("127.0.0.1:9464".into()),
                "Where to serve the live page and metrics, or none",
            )
        },
        wiring(
            "state",
            Text(String::new()),
            "The folder of retained values and records; empty for the default",
        ),
        wiring(
            "live_remotes",
            Bool(false),
            "With `sim`, still call and publish to remote devices",
        ),
        wiring(
            "use_sim_time",
            Bool(false),
            "Follow /clock; only with `sim`",
        ),
        Declared {
            check: priority,
            ..wiring(
                "priority",
                Integer(0),
                "The pump's real-time priority, from 1 to 98; 0 for none",
            )
        },
        Declared {
            check: from_minus_one,
            ..wiring(
                "cpu",
                Integer(-1),
                "The CPU to keep the pump and the links on; -1 for any",
            )
        },
        wiring("lock_memory", Bool(false), "Keep all memory in RAM"),
        Declared {
            check: time,
            ..wiring(
                "spin",
                Text("0s".into()),
                "How long the pump stays awake after its work",
            )
        },
        at_start(
            "autostart",
            Bool(true),
            "Configure and activate at start-up, and exit if that fails",
        ),
        Declared {
            check: from_minus_one,
            ..at_start(
                "cycles",
                Integer(0),
                "Once active, run the cell's cycle this often and exit; -1 for ever, 0 for not at all",
            )
        },
    ];
    refuse_skipped_sections(node)?;
    for (name, given) in node
        .params
        .lock()
        .expect("no other thread has it yet")
        .iter()
    {
        if let Some(parameter) = declared.iter_mut().find(|parameter| parameter.name == name) {
            parameter.admit(&given.value)?;
            parameter.value = given.value.clone();
            continue;
        }
        // Files shared through `/**` hold other nodes' parameters, so an unknown name is no error.
        // But a misspelt `sim` would move a real machine.
        let hint = suggest(name, declared.iter().map(|parameter| parameter.name));
        let mut words = name.split(['_', '-', '.']).map(str::to_lowercase);
        if hint.starts_with("did you mean")
            || words.any(|word| {
                ["sim", "mock", "fake"].contains(&&*word) || word.starts_with("simulat")
            })
        {
            return Err(format!("there is no parameter `{name}`; {hint}"));
        }
        tracing::warn!("ignoring the parameter `{name}`, which this node does not have");
    }
    Ok(declared)
}

/// Where the parameter `http` says to serve, if anywhere.
pub(crate) fn http(text: &str) -> Result<Option<SocketAddr>, &'static str> {
    let is_wanted = !["", "none"].contains(&text);
    is_wanted
        .then(|| uniflow_app::http_address(text))
        .transpose()
}

fn address(value: &ParameterValue) -> Result<(), String> {
    match value {
        Text(text) if http(text).is_err() => Err(format!(
            "must be `none`, or an address and port such as 127.0.0.1:9464, not {text:?}"
        )),
        _ => Ok(()),
    }
}

fn priority(value: &ParameterValue) -> Result<(), String> {
    match value {
        Integer(priority) if !(0..=Realtime::HIGHEST.into()).contains(priority) => {
            Err(format!("must be from 0 to {}", Realtime::HIGHEST))
        }
        _ => Ok(()),
    }
}

fn time(value: &ParameterValue) -> Result<(), String> {
    match value {
        Text(text) => text
            .parse::<TimeSpan>()
            .map(drop)
            .map_err(|why| format!("must be a time: {why}")),
        _ => Ok(()),
    }
}

fn from_minus_one(value: &ParameterValue) -> Result<(), String> {
    match value {
        Integer(..-1) => Err("must be -1 or more".into()),
        _ => Ok(()),
    }
}

/// r2r knows no wildcard but `/**`, and silently skips a section such as `/**/cell` or `left/cell`.
/// Skipping its `sim: true` would move a real machine.
fn refuse_skipped_sections(node: &r2r::Node) -> Result<(), String> {
    let own = node.name().map_err(|error| error.to_string())?;
    let full = node
        .fully_qualified_name()
        .map_err(|error| error.to_string())?;
    let args: Vec<String> = std::env::args().collect();
    for pair in args.windows(2).filter(|pair| pair[0] == "--params-file") {
        // rcl has read the file already, and reported whatever is wrong with it.
        let source = Source::read(pair[1].as_ref()).ok();
        let tree = source.and_then(|source| source.parse(&mut Problems::default()));
        let skipped = |key: &String| {
            let last = key.rsplit('/').next().unwrap_or_default();
            let is_wild = key.contains('*') && ["*", "**", &own].contains(&last);
            let is_ours = key.trim_matches('/') == full.trim_matches('/');
            (is_wild || is_ours) && !["/**", "**", &own, &full].contains(&&**key)
        };
        if let Some(key) = sections(&tree.unwrap_or_default())
            .into_iter()
            .find(skipped)
        {
            let file = &pair[1];
            return Err(format!(
                "{file}: `{key}` is not supported; write `/**` or `{full}`"
            ));
        }
    }
    Ok(())
}

/// The node names in a parameter file, with nested keys joined.
fn sections(tree: &Node) -> Vec<String> {
    let mut names = Vec::new();
    for entry in tree.as_map().unwrap_or_default() {
        if entry.value.get("ros__parameters").is_some() {
            names.push(entry.key.to_string());
        }
        if &*entry.key != "ros__parameters" {
            names.extend(
                sections(&entry.value)
                    .iter()
                    .map(|rest| format!("{}/{rest}", entry.key)),
            );
        }
    }
    names
}
