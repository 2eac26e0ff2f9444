name: uv_curing
description: Cures a lens's glue under a UV lamp. A camera on another computer looks at it in that light.

buses:
  rack: { modbus_tcp: { address: "192.0.2.55:502" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      feed_out: { discrete_input: 1 }
      eject_out: { discrete_input: 2 }
      dump_out: { discrete_input: 3 }
      feed: { coil: 0, safe: false }
      eject: { coil: 1, safe: false }
      dump: { coil: 2, safe: false }
      lamp: { coil: 3, safe: false, repeat: true }
  feeder: { driver: cylinder, extend: io.feed, extended: io.feed_out, travel_time: 200ms }
  ejector: { driver: cylinder, extend: io.eject, extended: io.eject_out, travel_time: 200ms }
  dumper: { driver: cylinder, extend: io.dump, extended: io.dump_out, travel_time: 200ms }
  camera:
    driver: remote
    tasks:
      look: { service: /camera/look, message: std_srvs/srv/Trigger, timeout: 600ms, moves: false }
      archive: { service: /camera/archive, message: std_srvs/srv/Trigger, timeout: 2s, moves: false }

sequences:
  curer:
    tasks:
      setup:
        steps:
          - { name: reset, all: [run: feeder.reset, run: ejector.reset, run: dumper.reset] }
          - { name: retract, all: [run: feeder.retract, run: ejector.retract, run: dumper.retract] }
          - { name: dump, steps: [run: dumper.extend, run: dumper.retract] } # Whatever was left under the lamp.
      cure:
        steps:
          - { name: feed, steps: [run: feeder.extend, run: feeder.retract] }
          - name: expose
            steps:
              - { name: lamp_on, set: { io.lamp: true } }
              - { name: look, run: camera.look }
              - { name: cure, delay: 1s }
              - { name: lamp_off, set: { io.lamp: false } }
          - { name: eject, steps: [run: ejector.extend, run: ejector.retract] }
          - name: book
            steps:
              - { name: count, count: good }
              - { name: archive, run: camera.archive, retry: 1 }

setup: curer.setup
cycle: curer.cure
estop: { pressed: "!io.estop_ok" }

simulation:
  start: { io.estop_ok: true }
  parts: { light: 0.0 }
  stations:
    magazine: { supply: 200ms }
    lamp: {}
    tray: { remove: 0s, accepts: part.light > 0.9 && part.light < 2.2 } # More light yellows the lens.
    bin: { remove: 0s, scrap: true }
  inputs:
    stations.lamp.light: { rate: "io.lamp ? 1 : 0" }
  reactions:
    feed: { when: feeder.extended, move: [magazine, lamp] }
    eject: { when: ejector.extended, move: [lamp, tray] }
    dump: { when: dumper.extended, move: [lamp, bin] }
