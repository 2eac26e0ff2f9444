"""Runs a cell file as a managed node: `ros2 launch uniflow_ros cell.launch.py cell:=FILE`."""

import os
import re

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import LifecycleNode
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

# The node's parameters. One that is not given keeps its value from `params_file`, or its default.
PARAMETERS: dict[str, tuple[type, str]] = {
    "cell": (str, "The cell file"),
    "sim": (bool, "Simulate every device (false)"),
    "http": (str, "Where to serve the live page and metrics, or none (127.0.0.1:9464)"),
    "state": (str, "The folder of retained values and records"),
    "live_remotes": (bool, "With sim, still call and publish to remote devices (false)"),
    "use_sim_time": (bool, "Follow /clock; only with sim (false)"),
    "priority": (int, "The pump's real-time priority, from 1 to 98 (none)"),
    "cpu": (int, "The CPU to keep the pump and the links on (any)"),
    "lock_memory": (bool, "Keep all memory in RAM (false)"),
    "spin": (str, "How long the pump stays awake after its work (0s)"),
    "autostart": (bool, "Configure and activate at start-up (true)"),
    "cycles": (int, "Run the cell's cycle this often and exit; -1 for ever (0)"),
}
OPTIONS = {
    "name": ("cell", "The node's name"),
    "namespace": ("", "The node's namespace"),
    "reach": ("", "Who can command the cell: local, for this computer, or network (local)"),
    "params_file": ("", "A ROS parameter file"),
    "log_level": ("info", "debug, info, warn, error or fatal"),
    "executable": ("uniflow_node", "The path of a node built with your own flows and drivers"),
}

ASKS_FOR_SIM = re.compile(r"(^|[_.-])(sim+|simulat[a-z]*|mock|fake)($|[_.-])", re.IGNORECASE)
NAMES_A_FILE = re.compile(r"(ros.?)?par+a?m[a-z]*(.?(fi?le?s?|path|ya?ml))?", re.IGNORECASE)

# Launch kills the node after these many seconds, which must leave time to bring devices to rest.
STOP_TIME = "30"


def node(context: LaunchContext) -> list[LifecycleNode]:
    given = context.launch_configurations
    # Launch accepts any argument, but a misspelt way to ask for `sim` would move a real machine.
    for name in given.keys() - PARAMETERS.keys() - OPTIONS.keys():
        if not given["sim"] and ASKS_FOR_SIM.search(name):
            raise ValueError(f"there is no argument `{name}`; give `sim:=true` or `sim:=false`")
        if not (given["sim"] or given["params_file"]) and NAMES_A_FILE.fullmatch(name):
            raise ValueError(f"there is no argument `{name}`; did you mean `params_file`?")
    files = [os.path.expanduser(given["params_file"])] if given["params_file"] else []
    if files and not os.path.isfile(files[0]):
        # launch_ros would only warn, and the node would run without, say, `sim: true`.
        raise FileNotFoundError(f"params_file: there is no file {files[0]}")
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    return [
        LifecycleNode(
            package=None if os.sep in given["executable"] else "uniflow_ros",
            executable=given["executable"],
            name=given["name"],
            namespace=given["namespace"],
            parameters=[*files, overrides],
            ros_arguments=["--log-level", given["log_level"]],
            additional_env={"UNIFLOW_REACH": given["reach"]} if given["reach"] else {},
            output="screen",
            # Launch does not pass SIGTERM on, and an orphaned node would keep the machine moving.
            prefix=["setpriv --pdeathsig TERM ", given.get("launch-prefix", "")],
            sigterm_timeout=STOP_TIME,
        )
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", text) for name, (_, text) in PARAMETERS.items()} | OPTIONS
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=node)])
