"""Runs a line of two simulated stations, and a third node that hands parts between them."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription, LaunchDescriptionEntity

SHARE = Path(__file__).parent.parent


def cell(namespace: str, file: str, **arguments: object) -> LaunchDescriptionEntity:
    """One simulated node. The group keeps its arguments from the next one."""
    path = str(SHARE / "config/cells/line" / file)
    arguments |= {"namespace": namespace, "cell": path, "sim": "true"}
    launch = str(SHARE / "launch/cell.launch.py")
    return GroupAction([IncludeLaunchDescription(launch, launch_arguments=arguments.items())])


def generate_launch_description() -> LaunchDescription:
    station = {"cycles": "0", "http": "none", "state": ""}
    return LaunchDescription(
        [
            DeclareLaunchArgument("cycles", default_value="0", description="Parts to make at once"),
            DeclareLaunchArgument(
                "reach",
                default_value="local",
                description="network lets other computers, and their real cells, take part",
            ),
            cell("left", "station.yaml", **station),
            cell("right", "station.yaml", **station),
            cell("line", "line.yaml", live_remotes="true", cycles=LaunchConfiguration("cycles")),
        ]
    )
