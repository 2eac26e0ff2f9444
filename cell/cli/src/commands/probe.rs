//! `uniflow probe`

use std::path::PathBuf;

use uniflow_control::Registry;
use uniflow_value::suggest;

use crate::exit::{Exit, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cell file
    cell: PathBuf,
    /// Also these devices or buses, although opening their port reboots them
    #[arg(value_name = "NAME")]
    named: Vec<String>,
}

pub(crate) fn run(args: Args, registry: &Registry) -> Result<(), Exit> {
    let wiring = &registry.load(&args.cell)?.wiring;
    let devices = wiring.devices.iter().map(|device| &*device.name);
    let known: Vec<_> = devices
        .chain(wiring.buses.iter().map(|bus| &*bus.name))
        .collect();
    if let Some(name) = args
        .named
        .iter()
        .find(|name| !known.contains(&name.as_str()))
    {
        let hint = suggest(name, known);
        return Err(Exit::bad_input(format!(
            "there is no bus, or device on one, called {name:?}; {hint}"
        )));
    }
    let found = uniflow_drivers::probe(wiring, &args.named)?;
    print(found.to_string().trim_end())?;
    match found.all_reachable() {
        true => Ok(()),
        false => Err(Exit::failed("not every device answered")),
    }
}
