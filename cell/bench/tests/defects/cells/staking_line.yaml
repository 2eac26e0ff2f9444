name: staking_line
description: Pushers pass hinges along three nests, where they are staked, greased and sorted.

#  magazine --> [anvil] --> [bath] --> [exit] --> good or scrap, by a flap

buses:
  rack: { modbus_tcp: { address: "192.0.2.50:502" }, scan: 20ms }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      on_anvil: { discrete_input: 1 }
      feed_out: { discrete_input: 2 }
      punch_down: { discrete_input: 3 }
      punch_up: { discrete_input: 4 }
      first_out: { discrete_input: 5 }
      second_out: { discrete_input: 6 }
      flap_good: { discrete_input: 7 }
      eject_out: { discrete_input: 8 }
      feed_in: { discrete_input: 9 }
      first_in: { discrete_input: 10 }
      feed: { coil: 0, safe: false }
      punch: { coil: 1, safe: false }
      first: { coil: 2, safe: false }
      second: { coil: 3, safe: false }
      flap: { coil: 4, safe: false }
      eject: { coil: 5, safe: false }
      grease: { coil: 6, safe: false }
  feeder: { driver: cylinder, extend: io.feed, extended: io.feed_out, retracted: io.feed_in, travel_time: 150ms }
  punch: { driver: cylinder, extend: io.punch, extended: io.punch_down, retracted: io.punch_up, travel_time: 200ms }
  first: { driver: cylinder, extend: io.first, extended: io.first_out, retracted: io.first_in, travel_time: 150ms }
  second: { driver: cylinder, extend: io.second, extended: io.second_out, travel_time: 150ms }
  flap: { driver: cylinder, extend: io.flap, extended: io.flap_good, travel_time: 100ms }
  ejector: { driver: cylinder, extend: io.eject, extended: io.eject_out, travel_time: 150ms }

part:
  work:
    load: { at: anvil, if_cut_short: repeat }
    stake: anvil
    grease: bath
places: { anvil: {}, bath: {}, exit: {} }

sequences:
  staker:
    tasks:
      stake:
        steps:
          - { name: new_part, if: anvil.has_room, then: [create: anvil] }
          - work: load
            steps:
              - { name: unless_loaded, if: "!io.on_anvil", then: [run: feeder.extend] }
              - { name: back, run: feeder.retract }
              - { name: seated, wait: io.on_anvil, timeout: 500ms }
          - { work: stake, steps: [run: punch.extend, delay: 100ms, run: punch.retract] }
          - { name: await_room, wait: bath.has_room, timeout: never }
          - move: anvil
            to: bath
            steps:
              - { name: pass_on, steps: [run: first.extend, run: first.retract] }
              - name: gone # A sensor that stays on may have shown a hinge that was never there.
                wait: "!io.on_anvil"
                timeout: 500ms
                on_timeout: [{ reject: anvil, reason: The sensor stayed on }, fail: The anvil's sensor stays on]
  greaser:
    tasks:
      grease:
        steps:
          - { name: await_part, wait: bath.occupied, timeout: never }
          - { work: grease, steps: [set: { io.grease: true }, delay: 400ms, set: { io.grease: false }] }
          - { name: await_room, wait: exit.has_room, timeout: never }
          - { move: bath, to: exit, steps: [run: second.extend, run: second.retract] }
  sorter:
    tasks:
      sort:
        steps:
          - { name: await_part, wait: exit.occupied, timeout: never }
          - { name: choose, if: exit.good, then: [run: flap.extend], else: [run: flap.retract] }
          - { name: eject, run: ejector.extend }
          - { name: back, run: ejector.retract }
          - { name: book, finish: exit }
  program:
    tasks:
      setup:
        steps:
          - all: [run: feeder.reset, run: punch.reset, run: first.reset, run: second.reset, run: flap.reset, run: ejector.reset]
          - all: [run: feeder.retract, run: punch.retract, run: first.retract, run: second.retract, run: ejector.retract]

setup: program.setup
cycle: [staker.stake, greaser.grease, sorter.sort]
estop: { pressed: "!io.estop_ok" }

simulation:
  start: { io.estop_ok: true }
  parts: { blows: 0, grease: 0.0 }
  stations:
    magazine: { supply: 100ms }
    anvil: {}
    bath: {}
    exit: {}
    good: { remove: 0s, accepts: part.blows == 1 && part.grease > 0.35 && part.grease < 0.8 }
    scrap: { remove: 0s, scrap: true }
  inputs:
    io.on_anvil: stations.anvil.occupied
    stations.bath.grease: { rate: "io.grease ? 1 : 0" }
  reactions:
    feed: { when: feeder.extended, move: [magazine, anvil] }
    stake: { when: punch.extended, set: { stations.anvil.blows: stations.anvil.blows + 1 } }
    first: { when: first.extended, move: [anvil, bath] }
    second: { when: second.extended, move: [bath, exit] }
    to_good: { when: ejector.extended && flap.extended, move: [exit, good] }
    to_scrap: { when: ejector.extended && !flap.extended, move: [exit, scrap] }
  invariants:
    pushed_under_the_punch: { never: punch.position > 0.5 && (first.position > 0.5 || feeder.position > 0.5) }
