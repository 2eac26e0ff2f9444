description: A slide behind a light curtain pushes a bar up to an end stop.
buses:
  rack: { modbus_tcp: { address: "127.0.0.1:1" }, scan: 20ms }
  drives: { modbus_rtu: { port: /dev/null, baud: 115200 } }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      curtain_clear: { discrete_input: 0 }
  x:
    profile: profiles/feeder_drive.yaml
    bus: drives
    unit: 1
    pulses_per_mm: 400
    limits: [0, 91]
    speed: 80
    acceleration: 1000
    homing_speed: 40
sequences:
  job:
    tasks:
      setup:
        steps:
          - { name: reset, run: x.reset }
          - { name: enable, run: x.enable }
          - { name: home, run: x.home }
      cycle:
        steps:
          - { name: push, run: x.move_to, args: { position: 90 } }
          - { name: back, run: x.move_to, args: { position: 10 } }
          - { name: count, count: good }
setup: job.setup
cycle: job.cycle
guards:
  curtain: { open: "!io.curtain_clear" }
simulation:
  start: { io.curtain_clear: true }
  invariants:
    hits_the_end_stop: { never: x.position > 92 }
    # A hand takes this long from the curtain to the slide.
    reaches_a_hand: { never: x.moving && !io.curtain_clear, for: 400ms }
