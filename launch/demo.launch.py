"""Runs the demo cell on simulated devices. It takes the arguments of cell.launch.py."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription

from launch import LaunchDescription

SHARE = Path(__file__).parent.parent


def generate_launch_description() -> LaunchDescription:
    demo = {"cell": str(SHARE / "config/cells/pick_and_place.yaml"), "sim": "true"}
    cell = str(SHARE / "launch/cell.launch.py")
    reach = DeclareLaunchArgument(
        "reach",
        default_value="local",
        description="network lets other computers, and their real cells, take part",
    )
    node = IncludeLaunchDescription(cell, launch_arguments=demo.items())
    return LaunchDescription([reach, node])
