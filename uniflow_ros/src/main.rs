//! The node, with the drivers that uniflow ships.

fn main() -> std::process::ExitCode {
    uniflow_ros::main(uniflow_ros::registry())
}
