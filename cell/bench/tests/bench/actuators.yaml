# Every kind of actuator, and every kind of stop.
buses:
  plc: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
  port: { serial: { port: /dev/null, baud: 115200 }, scan: 50ms }
devices:
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals:
      pressed: { discrete_input: 0 }
      door_open: { discrete_input: 1 }
      go: { discrete_input: 2 }
      halt: { discrete_input: 3 }
      jammed: { discrete_input: 4 }
      command: { holding_register: 0 }
      belt: { coil: 0, safe: false }
      glue: { coil: 1, safe: false }
      clamp: { coil: 2, safe: false, on_hold: keep }
      fan: { coil: 3, safe: false }
      push: { coil: 4, safe: false }
      lamp: { coil: 5, safe: false, indicator: true }
  psu:
    driver: serial_line
    bus: port
    outputs:
      power: { on: OUTP ON, off: OUTP OFF, safe: false, read_back: { request: "OUTP?", on: "1", off: "0" } }
  x: { driver: leadshine_icl, bus: plc, unit: 2, pulses_per_mm: 500, limits: [0, 400], speed: 100 }
  pusher: { driver: cylinder, extend: io.push, travel_time: 500ms }
sequences:
  job:
    tasks:
      home: { steps: [{ run: x.reset }, { run: x.enable }, { run: x.home }, { run: pusher.retract }] }
      cycle:
        steps:
          - { name: clamp, set: { io.clamp: true } }
          - { name: open, set: { io.glue: true, psu.power: true } }
          - { name: dwell, delay: 2s }
          - { name: out, run: x.move_to, args: { position: 20 } }
          - { name: push, run: pusher.extend }
          - { name: back, all: [{ run: pusher.retract }, { run: x.move_to, args: { position: 0 } }] }
          - { name: count, count: good }
        cleanup: [{ name: shut, set: { io.glue: false, psu.power: false, io.clamp: false } }]
setup: job.home
cycle: job.cycle
supervisor: { plc: { command: io.command } }
interlocks:
  fan_is_free: { require: "!io.jammed", for: io.fan }
estop: { pressed: io.pressed }
guards:
  door: { open: io.door_open, then: hold }
rules:
  go: { when: io.go, command: [reset, start, unhold] }
  halt: { when: io.halt, command: stop }
  belt: { output: io.belt, follows: true }
  fan: { output: io.fan, follows: true, states: [stopped, idle, starting, execute] }
