"""Runs the demo cell on simulated devices. It takes the arguments of cell.launch.py."""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    SetEnvironmentVariable,
)
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription

SHARE = Path(__file__).parent.parent


def generate_launch_description() -> LaunchDescription:
    demo = {"cell": str(SHARE / "config/cells/pick_and_place.yaml"), "sim": "true"}
    cell = str(SHARE / "launch/cell.launch.py")
    reach = DeclareLaunchArgument(
        "discovery_range",
        default_value="LOCALHOST",
        description="SUBNET lets other machines, and their real cells, take part",
    )
    confine = SetEnvironmentVariable(
        "ROS_AUTOMATIC_DISCOVERY_RANGE", LaunchConfiguration("discovery_range")
    )
    node = IncludeLaunchDescription(cell, launch_arguments=demo.items())
    return LaunchDescription([reach, GroupAction([confine, node])])
