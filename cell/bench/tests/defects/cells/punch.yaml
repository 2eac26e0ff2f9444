description: A slide carries a part under a punch. Its drive is the one of `stepper/mod.rs`.
buses:
  rack: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
  drives: { modbus_rtu: { port: /dev/null, baud: 115200 } }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      door_closed: { discrete_input: 1 }
      punch: { coil: 0, safe: false }
  x:
    driver: stepper
    flaw: none
    bus: drives
    unit: 1
    pulses_per_mm: 400
    limits: [0, 61]
    speed: 80
    acceleration: 1000
    homing_speed: 30
sequences:
  job:
    tasks:
      setup:
        steps:
          - { name: reset, run: x.reset }
          - { name: enable, run: x.enable }
          - { name: unless_homed, if: "!x.homed", then: [{ name: home, run: x.home }] }
          - { name: park, run: x.move_to, args: { position: 10 } }
      cycle:
        steps:
          - { name: carry, run: x.move_to, args: { position: 60 } }
          - { name: down, set: { io.punch: true } }
          - { name: dwell, delay: 200ms }
          - { name: up, set: { io.punch: false } }
          - { name: back, run: x.move_to, args: { position: 10 } }
          - { name: count, count: good }
setup: job.setup
cycle: job.cycle
estop: { pressed: "!io.estop_ok" }
guards:
  door: { open: "!io.door_closed", then: hold }
simulation:
  start: { io.estop_ok: true, io.door_closed: true, x.position: 30 }
  invariants:
    hits_the_end_stop: { never: x.position > 62 }
    punches_the_slide: { never: io.punch && abs(x.position - 60) > 1 }
