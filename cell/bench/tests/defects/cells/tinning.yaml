name: tinning
description: A two-axis gantry dips a terminal in solder, and lays it on a cooling rack.

#  bin    feeder    pot     rack        z is 0 at the top and grows downwards.
#   0       60      140     220

buses:
  rack: { modbus_tcp: { address: "192.0.2.54:502" }, scan: 20ms }
  drives: { modbus_rtu: { port: /dev/ttyUSB0, baud: 115200 } }
  tool: { modbus_rtu: { port: /dev/ttyUSB1, baud: 115200 } }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      door_closed: { discrete_input: 1 }
  x: &axis
    profile: profiles/stepper.yaml
    bus: drives
    unit: 1
    pulses_per_mm: 200
    limits: [0, 240]
    speed: 400
    acceleration: 4000
    homing_speed: 150
  z: { <<: *axis, unit: 2, limits: [0, 50], speed: 200 }
  hand: { profile: profiles/fingers.yaml, bus: tool, unit: 1, stroke: 30, speed: 100 }

sequences:
  gantry:
    tasks:
      setup: # Lifts first, and lets whatever it holds fall into the bin.
        steps:
          - { name: reset, all: [run: x.reset, run: z.reset] }
          - { name: enable, all: [run: x.enable, run: z.enable] }
          - { name: home, steps: [run: z.home, run: x.home] }
          - { name: let_go, run: hand.activate, args: { force: true } }
          - { name: open, run: hand.open }
      visit:
        args: { at: float }
        steps:
          - { name: travel, run: x.move_to, args: { position: at } }
          - { name: lower, run: z.move_to, args: { position: 30 } }
      lift:
        steps: [{ name: lift, run: z.move_to, args: { position: 0 } }]
      tin:
        steps:
          - { name: to_feeder, run: visit, args: { at: 60 } }
          - { name: grip, run: hand.close }
          - { name: gripped, wait: hand.holding, timeout: 200ms }
          - { name: take, run: lift }
          - { name: to_pot, run: visit, args: { at: 140 } }
          - { name: dip, delay: 300ms }
          - { name: draw, run: lift }
          - { name: to_rack, run: visit, args: { at: 220 } }
          - { name: still_there, wait: hand.holding, timeout: 200ms }
          - { name: release, run: hand.open }
          - { name: count, count: good }
          - { name: leave, run: lift }

setup: gantry.setup
cycle: gantry.tin
estop: { pressed: "!io.estop_ok" }
guards:
  door: { open: "!io.door_closed", then: hold }

simulation:
  start: { io.estop_ok: true, io.door_closed: true }
  parts: { width: 12, tinned: false }
  stations:
    feeder: { supply: 300ms }
    rack: { remove: 300ms, accepts: part.tinned }
    bin: { remove: 0s, scrap: true }
  carriers:
    hand:
      gripper: hand
      reaches: { feeder: { x: 60, z: 30 }, rack: { x: 220, z: 30 }, bin: { x: 0 } }
  reactions:
    dip: { when: abs(x.position - 140) < 2 && z.position > 29, after: 250ms, set: { carriers.hand.tinned: true } }
  invariants:
    travels_raised: { never: x.moving && z.position > 5 }
    hits_the_bottom: { never: z.position > 36 }
    hits_the_end: { never: x.position > 245 }
