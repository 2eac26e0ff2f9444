description: A remote camera looks at a coating under an ultraviolet lamp, which must not cure it.
buses:
  rack: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      lamp: { coil: 0, safe: false, repeat: true }
      alive: { coil: 1, heartbeat: 100ms } # To a watchdog relay in series with the lamp.
  camera:
    driver: remote
    tasks:
      look: { service: /camera/look, message: std_srvs/srv/Trigger, timeout: 10s, moves: false }
sequences:
  checker:
    tasks:
      cycle:
        steps:
          - { name: light, set: { io.lamp: true } }
          - { name: look, run: camera.look, timeout: 1s, retry: 1 }
          - { name: dark, set: { io.lamp: false } }
          - { name: cool, delay: 300ms }
          - { name: count, count: good }
cycle: checker.cycle
estop: { pressed: "!io.estop_ok" }
simulation:
  start: { io.estop_ok: true }
  reactions:
    watchdog_high: { when: io.alive, after: 1s, set: { io.lamp: false } }
    watchdog_low: { when: "!io.alive", after: 1s, set: { io.lamp: false } }
  invariants:
    cured: { never: io.lamp, for: 4s }
