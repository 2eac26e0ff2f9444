# An arm, and a belt that runs on after its call has ended. The test's rclpy node serves both.
name: conveyor
devices:
  arm:
    driver: remote
    tasks:
      work: { action: work, message: uniflow_msgs/action/RunTask, timeout: 1min, request: { flow: arm, task: wait } }
  camera:
    driver: remote
    tasks:
      film: { action: work, message: uniflow_msgs/action/RunTask, timeout: 1min, request: { task: wait }, moves: false }
  belt:
    driver: remote
    tasks:
      start:
        service: drive
        message: uniflow_msgs/srv/StartTask
        timeout: 1min
        request: { task: start }
        on_hold: restart
      stop:
        service: drive
        message: uniflow_msgs/srv/StartTask
        timeout: 1min
        args: { task: { type: text, default: stop } }
cycle: line.cycle
sequences:
  line:
    tasks:
      cycle:
        steps:
          - { run: belt.start }
          - { delay: 1h }
watchdog: 10s
