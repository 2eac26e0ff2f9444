# A cell whose only device is the test's rclpy node.
name: remote
variables: { level: 0 }
devices:
  peer:
    driver: remote
    signals:
      height: { topic: pose, message: geometry_msgs/msg/PoseStamped, field: pose.position.z, type: float }
    publish:
      - { topic: level, message: geometry_msgs/msg/Point, fields: { x: vars.level, y: vars.level * 2 } }
    tasks:
      switch:
        service: switch
        message: std_srvs/srv/SetBool
        timeout: 1min
        args: { on: { field: data, type: bool } }
        results: { note: { field: message, type: text } }
      turn:
        service: turn
        message: uniflow_msgs/srv/GetRun
        timeout: 1min
        args: { speed: { field: run_id, type: int } }
        results: { accepted: { type: bool } }
      absent: { service: absent, message: std_srvs/srv/Trigger, timeout: 300ms }
      work:
        action: work
        message: uniflow_msgs/action/RunTask
        timeout: 1min
        request: { flow: arm }
        args: { task: { type: text } }
        results: { code: { field: outcome.code, type: text } }
      hurry: { action: work, message: uniflow_msgs/action/RunTask, timeout: 2s, request: { task: wait } }
sequences:
  job:
    tasks:
      read:
        results: { height: float }
        steps:
          - { name: await_height, wait: peer.height > 1, timeout: 1min }
          - { return: { height: peer.height } }
      is_fresh:
        results: { fresh: bool }
        steps:
          - { return: { fresh: fresh(peer.height) } }
      raise:
        steps:
          - { set: { vars.level: 21 } }
      ask:
        results: { note: text }
        steps:
          - { run: peer.switch, args: { on: true }, into: reply }
          - { return: { note: "${reply.note}" } }
      delegate:
        steps:
          - { name: work, run: peer.work, args: { task: wait } }
watchdog: 10s
