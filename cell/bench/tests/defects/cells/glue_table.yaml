description: A four-nest table loads, glues, cures and unloads, all in one cycle.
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
      load: { coil: 0, safe: false }
      glue: { coil: 1, safe: false, repeat: true }
      ship: { coil: 2, safe: false }
      scrap: { coil: 3, safe: false }
      alive: { coil: 4, heartbeat: 100ms } # To a watchdog relay in series with the glue valve.
  dial:
    driver: leadshine_icl
    bus: drives
    unit: 1
    pulses_per_turn: 90000
    modulo: 360
    speed: 360
    acceleration: 3000
    homing_speed: 180
variables:
  turn: { initial: 0, retain: true, description: The quarter turn at which the table is to stand }
  nests: { initial: [0, 0, 0, 0], retain: true, description: "0 empty, 1 loaded, 2 spoilt, 3 glued" }
sequences:
  loader:
    tasks:
      load:
        args: { nest: int }
        steps:
          - name: wanted
            if: vars.nests[nest] == 0
            then:
              - { name: push, set: { io.load: true } }
              - { name: slide, delay: 200ms }
              - { name: back, set: { io.load: false } }
              - { name: book, set: { "vars.nests[nest]": 1 } }
  gluer:
    tasks:
      dose:
        args: { nest: int }
        steps:
          - name: wanted
            if: vars.nests[nest] == 1
            then:
              - { name: doubt, set: { "vars.nests[nest]": 2 } }
              - { name: open, set: { io.glue: true } }
              - { name: dose, delay: 1s }
              - { name: shut, set: { io.glue: false } }
              - { name: drip, delay: 200ms }
              - { name: book, set: { "vars.nests[nest]": 3 } }
  sorter:
    tasks:
      unload:
        args: { nest: int }
        steps:
          - name: wanted
            if: vars.nests[nest] != 0
            then:
              - { name: push, set: { io.ship: "vars.nests[nest] == 3", io.scrap: "vars.nests[nest] != 3" } }
              - { name: slide, delay: 200ms }
              - { name: back, set: { io.ship: false, io.scrap: false } }
              - name: judge
                if: vars.nests[nest] == 3
                then: [{ name: shipped, set: { "vars.nests[nest]": 0 } }, { name: good, count: good }]
                else: [{ name: scrapped, set: { "vars.nests[nest]": 0 } }, { name: bad, count: rejected }]
  table:
    tasks:
      setup:
        steps:
          - { name: reset, run: dial.reset }
          - { name: enable, run: dial.enable }
          - { name: unless_homed, if: "!dial.homed", then: [{ name: home, run: dial.home }] }
          - { name: align, run: dial.move_to, args: { position: vars.turn * 90 } }
      cycle:
        steps:
          - name: stations
            all:
              - { name: load, run: loader.load, args: { nest: vars.turn } }
              - { name: glue, run: gluer.dose, args: { nest: (vars.turn + 3) % 4 } }
              - { name: unload, run: sorter.unload, args: { nest: (vars.turn + 1) % 4 } }
          - { name: next, set: { vars.turn: (vars.turn + 1) % 4 } }
          - { name: index, run: dial.move_to, args: { position: vars.turn * 90 } }
setup: table.setup
cycle: table.cycle
estop: { pressed: "!io.estop_ok" }
simulation:
  start: { io.estop_ok: true }
  parts: { glue: 0.0 }
  stations:
    feeder: { supply: 100ms }
    good: { remove: 0s, accepts: part.glue > 0.7 && part.glue < 1.7 }
    bad: { remove: 0s, scrap: true }
  tables:
    dial: { axis: dial, nests: 4, stations: { load: 0, glue: 90, unload: 270 } }
  inputs:
    stations.glue.glue: { rate: "io.glue ? 1 : 0" }
  reactions:
    load: { when: io.load && !stations.load.occupied, after: 100ms, move: [feeder, load] }
    ship: { when: io.ship, after: 100ms, move: [unload, good] }
    scrap: { when: io.scrap, after: 100ms, move: [unload, bad] }
    watchdog_high: { when: io.alive, after: 1s, set: { io.glue: false } }
    watchdog_low: { when: "!io.alive", after: 1s, set: { io.glue: false } }
