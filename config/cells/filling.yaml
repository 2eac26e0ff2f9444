name: filling
description: Fills bottles by weight on a scale, and pushes those that are off weight into a reject bin.

#                 nozzle
#  infeed -----> [scale] -----> outfeed        A cylinder makes each of the three moves.
#                   |
#                  bin

buses:
  rack: { modbus_tcp: { address: "192.0.2.30:502" }, scan: 20ms }
  scale_port: { serial: { port: /dev/ttyUSB0, baud: 19200 }, scan: 50ms }

devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals: # Addresses are zero-based. `safe` makes a signal an output.
      estop_ok: { discrete_input: 0 }
      door_closed: { discrete_input: 1 }
      start_button: { discrete_input: 2, debounce: 20ms }
      hold_button: { discrete_input: 3, debounce: 20ms }
      stop_button_ok: { discrete_input: 4, debounce: 20ms } # Normally closed, so a broken wire stops.
      reset_button: { discrete_input: 5, debounce: 20ms }
      bottle_waiting: { discrete_input: 6 }
      bottle_on_scale: { discrete_input: 7 }
      feeder_in: { discrete_input: 8 }
      feeder_out: { discrete_input: 9 }
      ejector_in: { discrete_input: 10 }
      ejector_out: { discrete_input: 11 }
      rejector_in: { discrete_input: 12 }
      rejector_out: { discrete_input: 13 }
      tank: { input_register: 0, scale: 0.1, description: The tank's level in % }
      feed: { coil: 0, safe: false }
      eject: { coil: 1, safe: false }
      reject: { coil: 2, safe: false }
      valve: { coil: 3, safe: false, repeat: true }
      pump: { coil: 4, safe: false, repeat: true }
      green: { coil: 5, safe: false, indicator: true, repeat: true }
      amber: { coil: 6, safe: false, indicator: true, repeat: true }
      red: { coil: 7, safe: false, indicator: true, repeat: true }
      # Wire a watchdog relay to this, in series with the valve: a computer that loses power cannot shut it.
      alive: { coil: 8, heartbeat: 100ms }
  feeder: { driver: cylinder, extend: io.feed, extended: io.feeder_out, retracted: io.feeder_in, travel_time: 200ms }
  ejector: { driver: cylinder, extend: io.eject, extended: io.ejector_out, retracted: io.ejector_in, travel_time: 200ms }
  rejector: { driver: cylinder, extend: io.reject, extended: io.rejector_out, retracted: io.rejector_in, travel_time: 200ms }
  scale:
    driver: serial_line
    bus: scale_port
    signals: { request: SI, reply: "S {_} {weight:float} g" }
    tasks:
      weigh: { description: Waits for a steady weight, request: S, reply: "S S {weight:float} g", errors: ["S I"], timeout: 3s }

variables:
  fill: { initial: 250.0, description: "What a bottle is to hold, in g" }
  misses: { initial: 0, description: Bottles rejected in a row }

sequences:
  filler:
    tasks:
      dose:
        description: Fills the bottle on the scale, and weighs what it got.
        results: { net: float }
        steps:
          - { name: tare, run: scale.weigh, into: empty, retry: 1 } # Asks again after a hold.
          - { name: open, set: { io.valve: true } }
          # The last 15 g are on their way when the valve closes. In 3 s the bottle would overflow.
          - { name: fill, wait: scale.weight - empty.weight >= vars.fill - 15, timeout: 2s }
          - { name: close, set: { io.valve: false } }
          - { name: drip, delay: 400ms }
          - { name: weigh, run: scale.weigh, into: full, retry: 1 }
          - { name: report, return: { net: full.weight - empty.weight } }
        cleanup:
          - { name: shut, set: { io.valve: false } }

  program:
    tasks:
      setup:
        description: Draws the cylinders in, and rejects a bottle that a fault has left on the scale.
        steps:
          - { name: reset, all: [{ run: feeder.reset }, { run: ejector.reset }, { run: rejector.reset }] }
          - { name: retract, all: [{ run: feeder.retract }, { run: ejector.retract }, { run: rejector.retract }] }
          - { name: await_scale, wait: fresh(scale.weight), timeout: 5s }
          - name: clear_scale
            if: io.bottle_on_scale || scale.weight > 10 # Either may have failed.
            then: [{ name: reject, run: reject }]
          - { name: forget, set: { vars.misses: 0 } }
      pump_on:
        steps:
          - { name: start_pump, set: { io.pump: true } }
          - { name: build_pressure, delay: 300ms }
      pump_off:
        steps:
          - { name: stop_pump, set: { io.pump: false } }
      reject:
        steps:
          - { name: push, run: rejector.extend }
          - { name: back, run: rejector.retract }
          - { name: count, count: rejected }
      cycle:
        description: Fills one bottle.
        steps:
          - { name: await_bottle, wait: io.bottle_waiting, timeout: 10s }
          - { name: feed, run: feeder.extend }
          - { name: feeder_back, run: feeder.retract }
          - { name: check_bottle, wait: io.bottle_on_scale, timeout: 1s }
          - { name: dose, run: filler.dose, into: dosed }
          - name: judge
            if: dosed.net >= vars.fill - 20 && dosed.net <= vars.fill + 30
            then:
              - { name: eject, run: ejector.extend }
              - { name: ejector_back, run: ejector.retract }
              - { name: count, count: good }
              - { name: forget, set: { vars.misses: 0 } }
            else:
              - { name: reject, run: reject }
              - { name: remember, set: { vars.misses: vars.misses + 1 } }
          - name: give_up
            if: vars.misses >= 5
            then: [{ fail: Five bottles in a row were off weight, code: off_weight }]

setup: program.setup
cycle: program.cycle
supervisor:
  # A stop or a hold switches the pump off by itself, and `unhold` restores it before the valve.
  states: { starting: program.pump_on, completing: program.pump_off }

interlocks:
  bottle_under_nozzle: { require: io.bottle_on_scale, for: io.valve }
  # A scale that has stopped answering would let the bottle overflow.
  scale_answers: { require: fresh(scale.weight), for: io.valve }

estop: { pressed: "!io.estop_ok" }
guards:
  door: { open: "!io.door_closed", then: hold, except: [{ modes: [maintenance], then: ignore }] }

rules:
  start_button: { when: io.start_button, command: [start, unhold] }
  hold_button: { when: io.hold_button, command: hold }
  stop_button: { when: "!io.stop_button_ok", command: stop }
  reset_button: { when: io.reset_button, command: [clear, reset] }
  tank_low: { when: io.tank < 10, settle: 500ms, warning: "The tank is down to ${io.tank} %", command: suspend }
  green: { output: io.green, follows: cell.execute, blinks: cell.idle }
  amber: { output: io.amber, follows: cell.held || cell.suspended, blinks: cell.warning }
  red: { output: io.red, follows: cell.aborted, blinks: cell.alarm }

# The world around the simulated devices. A real cell ignores it.
simulation:
  start: { io.estop_ok: true, io.door_closed: true, io.stop_button_ok: true, io.tank: 80 }
  parts: { content: 0.0, leak: [0, 0, 90, 0] } # The third bottle of every four is cracked.
  stations:
    infeed: { supply: 500ms }
    scale: {}
    outfeed: { remove: 500ms, accepts: part.content > 200 }
    bin: { remove: 0s, scrap: true }
  inputs:
    io.bottle_waiting: stations.infeed.occupied
    io.bottle_on_scale: stations.scale.occupied
    stations.scale.content: { rate: "(io.valve && io.pump ? 250 : 0) - stations.scale.leak", range: [0, 1000] }
    scale.weight: "stations.scale.occupied ? 30 + stations.scale.content : 0.0"
  reactions:
    feed: { when: feeder.extended, move: [infeed, scale] }
    eject: { when: ejector.extended, move: [scale, outfeed] }
    reject: { when: rejector.extended, move: [scale, bin] }
    watchdog_high: { when: io.alive, after: 1s, set: { io.valve: false } }
    watchdog_low: { when: "!io.alive", after: 1s, set: { io.valve: false } }
  invariants:
    spill: { never: io.valve && !stations.scale.occupied, for: 150ms }
    overflow: { never: stations.scale.occupied && stations.scale.content > 750 }
