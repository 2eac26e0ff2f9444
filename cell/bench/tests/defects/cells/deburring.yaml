name: deburring
description: A belt brings castings to a stop, where a turning brush is lowered on each.

buses:
  rack: { modbus_tcp: { address: "192.0.2.53:502" }, scan: 20ms }
  drives: { modbus_rtu: { port: /dev/ttyUSB0, baud: 115200 }, scan: 50ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      hood_closed: { discrete_input: 1 }
      at_stop: { discrete_input: 2 }
      head_down: { discrete_input: 3 }
      head_up: { discrete_input: 4 }
      pusher_out: { discrete_input: 5 }
      pusher_in: { discrete_input: 6 }
      lower: { coil: 0, safe: false }
      push: { coil: 1, safe: false }
  belt: { profile: profiles/vfd.yaml, bus: drives, unit: 1, scale: 4, max_speed: 200, ramp_time: 300ms }
  brush: { profile: profiles/vfd.yaml, bus: drives, unit: 2, max_speed: 50, ramp_time: 500ms }
  head: { driver: cylinder, extend: io.lower, extended: io.head_down, retracted: io.head_up, travel_time: 200ms }
  pusher: { driver: cylinder, extend: io.push, extended: io.pusher_out, retracted: io.pusher_in, travel_time: 200ms }

sequences:
  station:
    tasks:
      setup: # A casting that was left at the stop is brushed again, which does it no harm.
        steps:
          - { name: reset_belt, run: belt.reset }
          - { name: reset_brush, run: brush.reset }
          - { name: reset, all: [run: head.reset, run: pusher.reset] }
          - { name: retract, all: [run: head.retract, run: pusher.retract] }
      deburr:
        steps:
          - { name: belt_on, run: belt.run, args: { speed: 200 } }
          - { name: arrive, wait: io.at_stop, timeout: 5s }
          - { name: belt_off, run: belt.stop }
          - { name: brush_on, run: brush.run, args: { speed: 50 } }
          - { name: lower, run: head.extend }
          - { name: brush, wait: brush.speed > 45, settle: 700ms, timeout: 2s }
          - { name: raise, run: head.retract }
          - { name: brush_off, run: brush.stop }
          - { name: push, run: pusher.extend }
          - { name: back, run: pusher.retract }
          - { name: gone, wait: "!io.at_stop", timeout: 500ms }
          - { name: count, count: good }

setup: station.setup
cycle: station.deburr
estop: { pressed: "!io.estop_ok" }
guards:
  hood: { open: "!io.hood_closed", then: hold }

simulation:
  start: { io.estop_ok: true, io.hood_closed: true }
  parts: { width: 120, brushed: 0.0 }
  stations:
    hopper: { supply: 100ms }
    stop: {}
    crate: { remove: 0s, accepts: part.brushed > 0.45 }
  belts:
    infeed: { speed: belt.speed, length: 200, from: hopper, to: stop }
  inputs:
    io.at_stop: stations.stop.occupied
    stations.stop.brushed: { rate: "head.extended && brush.speed > 40 ? 1 : 0" }
  reactions:
    push: { when: pusher.extended, move: [stop, crate] }
  invariants:
    pushed_into_the_brush: { never: pusher.position > 0.2 && head.position > 0.2 }
    pushed_across_a_running_belt: { never: pusher.position > 0.2 && belt.moving }
    hood_open_on_a_turning_brush: { never: brush.moving && !io.hood_closed, for: 1200ms }
