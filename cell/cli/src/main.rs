//! The `uniflow` command, with the drivers that uniflow ships.

fn main() -> std::process::ExitCode {
    uniflow_cli::main(uniflow_cli::registry())
}
