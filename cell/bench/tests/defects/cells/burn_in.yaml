description: A bench supply powers a board for a second.
buses:
  rack: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
  psu_port: { serial: { port: /dev/null, baud: 19200 }, scan: 100ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      lid_closed: { discrete_input: 0 }
  psu:
    driver: serial_line
    bus: psu_port
    outputs:
      power: { on: OUTP ON, off: OUTP OFF, safe: false, read_back: { request: "OUTP?", on: "1", off: "0" } }
sequences:
  tester:
    tasks:
      cycle:
        steps:
          - { name: power_up, set: { psu.power: true } }
          - { name: soak, delay: 1s }
          - { name: power_down, set: { psu.power: false } }
          - { name: count, count: good }
cycle: tester.cycle
guards:
  lid: { open: "!io.lid_closed" }
simulation:
  start: { io.lid_closed: true }
  invariants:
    live_under_an_open_lid: { never: psu.power && !io.lid_closed, for: 1s }
