description: Fills a cup to a level, from a tank above it, and tips it out.
buses:
  rack: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      level: { input_register: 0, description: In ml }
      valve: { coil: 0, safe: false, repeat: true }
      tip: { coil: 1, safe: false }
      alive: { coil: 2, heartbeat: 100ms } # To a watchdog relay in series with the valve.
sequences:
  filler:
    tasks:
      setup:
        steps:
          - { name: discard, run: tip }
      cycle:
        steps:
          - { name: open, set: { io.valve: true } }
          - { name: fill, wait: io.level >= 100, timeout: 1500ms }
          - { name: shut, set: { io.valve: false } }
          - { name: deliver, run: tip }
          - { name: count, count: good }
      tip:
        steps:
          - { name: over, set: { io.tip: true } }
          - { name: pour, delay: 400ms }
          - { name: back, set: { io.tip: false } }
setup: filler.setup
cycle: filler.cycle
estop: { pressed: "!io.estop_ok" }
simulation:
  start: { io.estop_ok: true }
  variables: { content: 0.0 }
  inputs:
    world.content: { rate: "io.tip ? -1000 : io.valve ? 100 : 0", range: [0, 1000] }
    io.level: round(world.content)
  reactions:
    watchdog_high: { when: io.alive, after: 1s, set: { io.valve: false } }
    watchdog_low: { when: "!io.alive", after: 1s, set: { io.valve: false } }
  invariants:
    overflow: { never: world.content > 300 }
