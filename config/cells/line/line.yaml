# Hands parts from the left station to the right one. Each station is a node of its own, which
# this cell reaches through its ordinary ROS interface. The left one's exit is the right one's entry.
name: line

devices:
  left:
    driver: remote
    signals:
      # A cell repeats its state every second.
      active:
        { topic: /left/cell/state, message: uniflow_msgs/msg/CellState, field: active, type: bool, stale_after: 3s }
    tasks:
      do:
        action: /left/cell/run_task
        message: uniflow_msgs/action/RunTask
        timeout: 1min
        request: { flow: station }
        args: { task: { type: text } }
  right:
    driver: remote
    signals:
      active:
        { topic: /right/cell/state, message: uniflow_msgs/msg/CellState, field: active, type: bool, stale_after: 3s }
    tasks:
      do:
        action: /right/cell/run_task
        message: uniflow_msgs/action/RunTask
        timeout: 1min
        request: { flow: station }
        args: { task: { type: text } }

# A step that waits on a station fails as soon as that station falls silent.
interlocks:
  left_answers: { require: left.active, for: left }
  right_answers: { require: right.active, for: right }

sequences:
  line:
    tasks:
      prepare:
        description: Wait for both stations, and home them
        steps:
          - { name: await_stations, wait: left.active && right.active, timeout: 1min }
          - name: home
            all:
              - { name: left, run: left.do, args: { task: prepare } }
              - { name: right, run: right.do, args: { task: prepare } }
      part:
        description: Pass one part down the line
        steps:
          - { name: left_takes, run: left.do, args: { task: take } }
          - { name: left_works, run: left.do, args: { task: process } }
          # The right station has the part before the left one lets go.
          - { name: right_takes, run: right.do, args: { task: take } }
          - { name: left_releases, run: left.do, args: { task: release } }
          - { name: right_works, run: right.do, args: { task: process } }
          - { name: right_releases, run: right.do, args: { task: release } }
          - { name: count, count: good }

setup: line.prepare
cycle: line.part
