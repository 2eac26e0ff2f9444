//! The uniflow command: checks and runs robot cells without ROS.
