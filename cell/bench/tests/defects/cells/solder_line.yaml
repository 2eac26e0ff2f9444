description: One station loads boards and another solders them, under a fume hood.
buses:
  rack: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      hood_draws: { discrete_input: 1 }
      push: { coil: 0, safe: false }
      iron: { coil: 1, safe: false }
variables:
  waiting: { initial: 0, retain: true, description: The boards between the two stations }
sequences:
  loader:
    tasks:
      load:
        steps:
          - { name: await_room, wait: vars.waiting < 2, timeout: never }
          - { name: push, set: { io.push: true } }
          - { name: slide, delay: 300ms }
          - { name: back, set: { io.push: false } }
          - { name: book, set: { vars.waiting: vars.waiting + 1 } }
  solderer:
    tasks:
      solder:
        steps:
          - { name: await_board, wait: vars.waiting > 0, timeout: never }
          - { name: heat, set: { io.iron: true } }
          - { name: flow, delay: 1s }
          - { name: lift, set: { io.iron: false } }
          - { name: book, set: { vars.waiting: vars.waiting - 1 } }
          - { name: count, count: good }
cycle: [loader.load, solderer.solder]
estop: { pressed: "!io.estop_ok" }
rules:
  no_draught: { when: "!io.hood_draws", alarm: The fume hood does not draw, command: abort }
simulation:
  start: { io.estop_ok: true, io.hood_draws: true }
  invariants:
    fumes: { never: io.iron && !io.hood_draws, for: 400ms }
