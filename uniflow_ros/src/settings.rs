//! The node's parameters.

use std::net::SocketAddr;

use r2r::ParameterValue::{self, Bool, Integer, String as Text};
use uniflow_value::suggest;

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
            "use_sim_time",
            Bool(false),
            "Follow /clock; only with `sim`",
        ),
        at_start(
            "autostart",
            Bool(true),
            "Configure and activate at start-up, and exit if that fails",
        ),
        Declared {
            check: cycles,
            ..at_start(
                "cycles",
                Integer(0),
                "Once active, run the cell's cycle this often and exit; -1 for ever, 0 for not at all",
            )
        },
    ];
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
            || words.any(|word| word == "sim" || word.starts_with("simulat"))
        {
            return Err(format!("there is no parameter `{name}`; {hint}"));
        }
        tracing::warn!("ignoring the parameter `{name}`, which this node does not have");
    }
    Ok(declared)
}

fn address(value: &ParameterValue) -> Result<(), String> {
    match value {
        Text(text)
            if !["", "none"].contains(&text.as_str()) && text.parse::<SocketAddr>().is_err() =>
        {
            Err(format!(
                "must be `none`, or an address and port such as 127.0.0.1:9464, not {text:?}"
            ))
        }
        _ => Ok(()),
    }
}

fn cycles(value: &ParameterValue) -> Result<(), String> {
    match value {
        Integer(..-1) => Err("must be -1 or more".into()),
        _ => Ok(()),
    }
}
