name: rotary_table
description: A four-nest table loads, glues, presses and inspects four parts at once, and sorts them.

#                 glue
#  belt ==> load ( table ) press        Pushers load and unload. A flap chooses the chute.
#                inspect ==> good or bad

buses:
  rack: { modbus_tcp: { address: "192.0.2.40:502" }, scan: 20ms }
  servo: { modbus_rtu: { port: /dev/ttyUSB0, baud: 115200 } }
  vfd: { modbus_rtu: { port: /dev/ttyUSB1, baud: 38400 }, scan: 100ms }

devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      door_closed: { discrete_input: 1 }
      start_button: { discrete_input: 2 }
      stop_button_ok: { discrete_input: 3 }
      queue_full: { discrete_input: 4 }
      at_gate: { discrete_input: 5 }
      in_nest: { discrete_input: 6 }
      looks_good: { discrete_input: 7 }
      pusher_in: { discrete_input: 8 }
      pusher_out: { discrete_input: 9 }
      ram_up: { discrete_input: 10 }
      ram_down: { discrete_input: 11 }
      flap_bad: { discrete_input: 12 }
      flap_good: { discrete_input: 13 }
      ejector_in: { discrete_input: 14 }
      ejector_out: { discrete_input: 15 }
      grams: { input_register: 0, scale: 0.01, description: The scale under the glue station }
      force: { input_register: 1, description: "The press's load cell, in N" }
      pot: { input_register: 2, scale: 0.1, description: The glue's temperature in °C }
      push: { coil: 0, safe: false }
      press: { coil: 1, safe: false }
      flap: { coil: 2, safe: false }
      eject: { coil: 3, safe: false }
      glue: { coil: 4, safe: false, repeat: true }
      flash: { coil: 5, safe: false, repeat: true }
      heater: { coil: 6, safe: false, repeat: true }
      green: { coil: 7, safe: false, indicator: true, repeat: true }
      red: { coil: 8, safe: false, indicator: true, repeat: true }
      # Wire a watchdog relay to this, in series with the glue valve and the heater.
      alive: { coil: 9, heartbeat: 100ms }
  dial:
    driver: leadshine_icl
    bus: servo
    unit: 1
    pulses_per_turn: 90000
    modulo: 360
    speed: 360
    acceleration: 3000
    homing_speed: 180
  belt: { profile: delta_ms300, bus: vfd, unit: 1, scale: 4, max_speed: 200, ramp_time: 500ms } # In mm/s.
  pusher: { driver: cylinder, extend: io.push, extended: io.pusher_out, retracted: io.pusher_in, travel_time: 300ms }
  ram: { driver: cylinder, extend: io.press, extended: io.ram_down, retracted: io.ram_up, travel_time: 300ms }
  flap: { driver: cylinder, extend: io.flap, extended: io.flap_good, retracted: io.flap_bad, travel_time: 100ms }
  ejector: { driver: cylinder, extend: io.eject, extended: io.ejector_out, retracted: io.ejector_in, travel_time: 200ms }

variables:
  to_make: { initial: 1000, retain: true, description: The good parts that the order still needs }
  dose: { initial: 2.0, description: "The glue for one part, in g" }

part:
  fields: { grams: 0.0, force: 0 }
  work: # A dose or a pressing that is cut short rejects the part.
    load: { at: table.load, if_cut_short: repeat }
    dose: table.glue
    press: table.press
    inspect: { at: table.inspect, if_cut_short: repeat }
places:
  table: { ring: [load, glue, press, inspect] }

blocks:
  queue: { type: off_delay, input: "!io.queue_full || !io.at_gate", time: 1s, output: belt, speed: 160 }
  pot:
    type: pid
    input: io.pot
    setpoint: 60
    gain: 15
    integral_time: 10s
    output: io.heater
    states: [resetting, idle, starting, execute, held, suspended, completing]

sequences:
  loader:
    tasks:
      load:
        steps:
          - name: await_turn # It brings in no more parts than can still be needed.
            wait: table.load.needs.load || table.load.has_room && parts.not_rejected < vars.to_make
            timeout: never
            counts_as: starved
          - name: new_part
            if: table.load.has_room
            then: [{ name: await_blank, wait: io.at_gate, timeout: 15s, counts_as: starved }, { create: table.load }]
          - work: load
            steps:
              - name: unless_loaded
                if: "!io.in_nest"
                then: [{ name: at_gate, wait: io.at_gate, timeout: 15s }, { name: push, run: pusher.extend }]
              - { name: back, run: pusher.retract }
              - { name: seated, wait: io.in_nest, timeout: 500ms }

  gluer:
    tasks:
      dose:
        vars: { tare: 0.0 }
        steps:
          - { name: await_part, wait: table.glue.needs.dose, timeout: never }
          - { name: await_warm, wait: abs(io.pot - 60) < 5, timeout: 1min }
          - { name: on_scale, if: io.grams < 10, then: [{ reject: table.glue, reason: The scale shows no part }] }
          - work: dose
            steps:
              - { name: tare, set: { tare: io.grams } }
              - { name: open, set: { io.glue: true } }
              - name: fill # The last 0.15 g are on their way when the valve shuts.
                wait: io.grams - tare >= vars.dose - 0.15
                timeout: 1500ms
                on_timeout: [{ reject: table.glue, reason: The glue did not come }]
              - { name: shut, set: { io.glue: false } }
              - { name: drip, delay: 100ms }
              - { name: weigh, set: { table.glue.grams: io.grams - tare } }
              - name: judge
                if: abs(table.glue.grams - vars.dose) > 0.3
                then: [{ reject: table.glue, reason: "It got ${table.glue.grams} g of glue" }]
        cleanup: [{ name: shut_valve, set: { io.glue: false } }]

  presser:
    tasks:
      press:
        steps:
          - { name: await_part, wait: table.press.needs.press, timeout: never }
          - work: press
            steps:
              - { name: down, run: ram.extend }
              - { name: dwell, delay: 200ms }
              - { name: measure, set: { table.press.force: io.force } }
              - name: judge
                if: table.press.force < 400 || table.press.force > 600
                then: [{ reject: table.press, reason: "It took ${table.press.force} N" }]
              - { name: up, run: ram.retract }

  sorter:
    tasks:
      sort:
        steps:
          - { name: await_part, wait: table.inspect.occupied, timeout: never }
          - work: inspect
            steps:
              - { name: light, set: { io.flash: true } }
              - { name: expose, delay: 100ms, run_up: true }
              - { name: judge, if: "!io.looks_good", then: [{ reject: table.inspect, reason: The camera saw a flaw }] }
              - { name: dark, set: { io.flash: false } }
              - { name: check_camera, wait: "!io.looks_good", timeout: 200ms } # A stuck signal would pass every part.
          - { name: choose, if: table.inspect.good, then: [{ run: flap.extend }], else: [{ run: flap.retract }] }
          - { name: eject, run: ejector.extend }
          - { name: back, run: ejector.retract }
          - finish: table.inspect
            set: { vars.to_make: "max(vars.to_make - int(table.inspect.good), 0)" }

  indexer:
    tasks:
      turn:
        steps:
          - name: await_stations # An empty nest passes the loader only if it is not to be filled.
            wait: >-
              table.indexing || parts.count > 0 && !table.needs_work && !table.inspect.occupied
              && (table.load.occupied || cell.completing || parts.not_rejected >= vars.to_make)
            settle: 10ms
            timeout: never
          - index: table
            steps: [{ name: turn, run: dial.move_to, args: { position: table.angle } }]

  program:
    tasks:
      setup:
        description: Makes the cell ready, at first or after any fault. The parts stay in their nests.
        steps:
          - name: reset
            all: [run: pusher.reset, run: ram.reset, run: flap.reset, run: ejector.reset, run: dial.reset]
          - { name: clear, all: [run: pusher.retract, run: ram.retract, run: ejector.retract, run: belt.reset] }
          - { name: enable, run: dial.enable }
          - { name: unless_homed, if: "!dial.homed", then: [{ name: home, run: dial.home }] }
          - { name: align, run: dial.move_to, args: { position: table.angle } }
          - { name: warm_up, wait: io.pot > 56, timeout: 2min }

setup: program.setup
cycle: [loader.load, gluer.dose, presser.press, sorter.sort, indexer.turn]

interlocks:
  tools_clear: { require: pusher.retracted && ram.retracted && ejector.retracted, for: dial.move_to }

estop: { pressed: "!io.estop_ok" }
guards:
  door: { open: "!io.door_closed", then: hold }

rules:
  start: { when: io.start_button, command: [clear, reset, start, unhold] }
  stop: { when: "!io.stop_button_ok", command: stop }
  order_made: { when: vars.to_make == 0, command: complete }
  too_hot: { when: io.pot > 80, alarm: "The glue is at ${io.pot} °C", command: abort }
  green: { output: io.green, follows: cell.execute || cell.completing }
  red: { output: io.red, follows: cell.aborted, blinks: cell.alarm }

# The world around the simulated devices, with measurements of its own. A real cell ignores it.
simulation:
  start: { io.estop_ok: true, io.door_closed: true, io.stop_button_ok: true, io.pot: 55 }
  parts: # Every seventh part is too tight for the press, and every eleventh has a flaw.
    width: 40
    glue: 0.0
    fit: "${id % 7 == 0 ? 700 : 500}"
    sound: ${id % 11 != 0}
    pressed: false
    dosed_again: false
  stations:
    hopper: { supply: 100ms }
    gate: {}
    good: { remove: 0s, accepts: part.sound && part.pressed && part.fit < 600 && abs(part.glue - 2) < 0.5 }
    bad: { remove: 0s, scrap: true }
  belts:
    infeed: { speed: belt.speed, length: 240, from: hopper, to: gate, sensors: { full: 100 } }
  tables:
    dial: { axis: dial, nests: 4, stations: { load: 0, glue: 90, press: 180, inspect: 270 } }
  inputs:
    io.queue_full: belts.infeed.full
    io.at_gate: stations.gate.occupied
    io.in_nest: stations.load.occupied
    io.looks_good: io.flash && stations.inspect.sound
    stations.glue.glue: { rate: "io.glue ? 2.5 : 0" }
    io.grams: "stations.glue.occupied ? 20 + stations.glue.glue : 0.0"
    io.force: "ram.extended ? stations.press.fit : 0"
    io.pot: { follows: "io.heater ? 78 : 20", lag: 15s } # The heater's own thermostat limits it.
  reactions:
    load: { when: pusher.extended, move: [gate, load] }
    dose: { when: io.glue, set: { stations.glue.dosed_again: stations.glue.glue > 1.9 } }
    press: { when: ram.extended, set: { stations.press.pressed: true } }
    to_good: { when: ejector.extended && flap.extended, move: [inspect, good] }
    to_bad: { when: ejector.extended && flap.retracted, move: [inspect, bad] }
    watchdog_high: { when: io.alive, after: 1s, set: { io.glue: false, io.heater: false } }
    watchdog_low: { when: "!io.alive", after: 1s, set: { io.glue: false, io.heater: false } }
  invariants:
    dosed_twice: { never: stations.glue.dosed_again }
    spill: { never: io.glue && !stations.glue.occupied }
    turns_under_a_tool: { never: dial.moving && !(pusher.retracted && ram.retracted && ejector.retracted) }
