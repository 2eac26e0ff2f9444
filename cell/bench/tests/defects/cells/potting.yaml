name: potting
description: Doses warm resin by a flow meter and hardener by time into a housing.

buses:
  rack: { modbus_tcp: { address: "192.0.2.51:502" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      door_closed: { discrete_input: 1 }
      air_ok: { discrete_input: 2, description: The hardener's tank has its pressure }
      present: { discrete_input: 3 }
      feed_out: { discrete_input: 4 }
      eject_out: { discrete_input: 5 }
      dump_out: { discrete_input: 6 }
      meter: { input_register: 0, type: u32, scale: 0.1, description: All the resin so far in ml }
      feed: { coil: 0, safe: false }
      eject: { coil: 1, safe: false }
      dump: { coil: 2, safe: false }
      resin: { coil: 3, safe: false, repeat: true }
      hardener: { coil: 4, safe: false, repeat: true }
      alive: { coil: 5, heartbeat: 100ms } # A watchdog relay on this shuts both valves.
  feeder: { driver: cylinder, extend: io.feed, extended: io.feed_out, travel_time: 200ms }
  ejector: { driver: cylinder, extend: io.eject, extended: io.eject_out, travel_time: 200ms }
  dumper: { driver: cylinder, extend: io.dump, extended: io.dump_out, travel_time: 200ms }

sequences:
  potter:
    tasks:
      setup:
        steps:
          - { name: reset, all: [run: feeder.reset, run: ejector.reset, run: dumper.reset] }
          - { name: retract, all: [run: feeder.retract, run: ejector.retract, run: dumper.retract] }
          - { name: dump, steps: [run: dumper.extend, run: dumper.retract] } # Whatever was left under the nozzle.
      pot:
        vars: { before: 0.0 }
        steps:
          - { name: clear, wait: "!io.present", timeout: 1s }
          - { name: feed, run: feeder.extend }
          - { name: feeder_back, run: feeder.retract }
          - { name: seated, wait: io.present, timeout: 1s }
          - { name: zero, set: { before: io.meter } }
          - { name: open_resin, set: { io.resin: true } }
          - { name: resin, wait: io.meter - before >= 38, timeout: 1500ms }
          - { name: shut_resin, set: { io.resin: false } }
          - { name: check_resin, if: io.meter - before > 48, then: [fail: Too much resin] }
          - { name: open_hardener, set: { io.hardener: true } }
          - { name: hardener, delay: 800ms }
          - { name: shut_hardener, set: { io.hardener: false } }
          - { name: drip, delay: 200ms }
          - { name: eject, run: ejector.extend }
          - { name: ejector_back, run: ejector.retract }
          - { name: count, count: good }

setup: potter.setup
cycle: potter.pot
interlocks:
  housing_there: { require: io.present, for: [io.resin, io.hardener] }
  tank_pressure: { require: io.air_ok, for: io.hardener }
estop: { pressed: "!io.estop_ok" }
guards:
  door: { open: "!io.door_closed", then: hold }

simulation:
  start: { io.estop_ok: true, io.door_closed: true, io.air_ok: true }
  variables: { metered: 0.0 }
  parts: { resin: 0.0, hardener: 0.0 }
  stations:
    magazine: { supply: 200ms }
    nozzle: {}
    oven: { remove: 0s, accepts: part.resin > 35 && part.resin < 52 && part.hardener > 7 && part.hardener < 15 }
    bin: { remove: 0s, scrap: true }
  inputs:
    io.present: stations.nozzle.occupied
    world.metered: { rate: "io.resin ? 50 : 0" }
    io.meter: world.metered
    stations.nozzle.resin: { rate: "io.resin ? 50 : 0" }
    stations.nozzle.hardener: { rate: "io.hardener && io.air_ok ? 10 : 0" }
  reactions:
    feed: { when: feeder.extended, move: [magazine, nozzle] }
    eject: { when: ejector.extended, move: [nozzle, oven] }
    dump: { when: dumper.extended, move: [nozzle, bin] }
    watchdog_high: { when: io.alive, after: 700ms, set: { io.resin: false, io.hardener: false } }
    watchdog_low: { when: "!io.alive", after: 700ms, set: { io.resin: false, io.hardener: false } }
  invariants:
    spill: { never: (io.resin || io.hardener) && !stations.nozzle.occupied, for: 100ms }
    overflow: { never: stations.nozzle.resin + stations.nozzle.hardener > 130 }
