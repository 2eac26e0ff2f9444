name: coil_tester
description: Reads a coil's serial number, measures its current on a supply, records it, and sorts it.

buses:
  rack: { modbus_tcp: { address: "192.0.2.52:502" }, scan: 20ms }
  psu_port: { serial: { port: /dev/ttyUSB0, baud: 115200 }, scan: 50ms }
  reader_port: { serial: { port: /dev/ttyUSB1, baud: 115200 } }
devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals:
      estop_ok: { discrete_input: 0 }
      in_nest: { discrete_input: 1 }
      feed_out: { discrete_input: 2 }
      probes_down: { discrete_input: 3 }
      probes_up: { discrete_input: 4 }
      pass_out: { discrete_input: 5 }
      fail_out: { discrete_input: 6 }
      feed: { coil: 0, safe: false }
      lower: { coil: 1, safe: false } # Two valves, since probes that spring back under load draw an arc.
      raise: { coil: 4, safe: false }
      pass: { coil: 2, safe: false }
      fail: { coil: 3, safe: false }
  feeder: { driver: cylinder, extend: io.feed, extended: io.feed_out, travel_time: 200ms }
  probes: { driver: cylinder, extend: io.lower, retract: io.raise, extended: io.probes_down, retracted: io.probes_up, travel_time: 200ms }
  passer: { driver: cylinder, extend: io.pass, extended: io.pass_out, travel_time: 200ms }
  failer: { driver: cylinder, extend: io.fail, extended: io.fail_out, travel_time: 200ms }
  psu:
    driver: serial_line
    bus: psu_port
    terminator: "\n"
    outputs:
      power: { on: OUTP ON, off: OUTP OFF, safe: false, read_back: { request: "OUTP?", on: "ON", off: "OFF" } }
    tasks:
      measure: { request: "MEAS:CURR?", reply: "{milliamps:int} mA", timeout: 500ms }
  reader:
    driver: serial_line
    bus: reader_port
    tasks:
      read: { request: LON, reply: "{code}", errors: [NoRead], timeout: 500ms }

part:
  fields: { serial: "", milliamps: 0 }
  work:
    load: { at: nest, if_cut_short: repeat }
    scan: { at: nest, if_cut_short: repeat }
    test: { at: nest, if_cut_short: repeat }
places: { nest: {} }

sequences:
  stand:
    tasks:
      setup:
        steps:
          - { name: switch_off, set: { psu.power: false } }
          - { name: dead, wait: "!psu.power", timeout: 1s }
          - { name: reset, all: [run: feeder.reset, run: probes.reset, run: passer.reset, run: failer.reset] }
          - { name: retract, all: [run: feeder.retract, run: probes.retract, run: passer.retract, run: failer.retract] }
      test:
        steps:
          - { name: new_part, if: nest.has_room, then: [{ wait: "!io.in_nest", timeout: 1s }, create: nest] }
          - work: load
            steps:
              - { name: unless_loaded, if: "!io.in_nest", then: [run: feeder.extend, run: feeder.retract] }
              - { name: seated, wait: io.in_nest, timeout: 500ms }
          - work: scan
            with: { serial: "${label.code}" }
            steps: # Neither line has a checksum, so two readings must agree.
              - { name: read, run: reader.read, into: label, retry: 1 }
              - { name: read_again, run: reader.read, into: copy, retry: 1 }
              - { name: same_label, if: label.code != copy.code, then: [fail: Two labels differ] }
          - work: test
            with: { milliamps: first.milliamps }
            steps:
              - { name: contact, run: probes.extend }
              - { name: power_on, set: { psu.power: true } }
              - { name: warm, delay: 300ms, run_up: true }
              - { name: measure, run: psu.measure, into: first, retry: 1 }
              - { name: measure_again, run: psu.measure, into: second, retry: 1 }
              - { name: power_off, set: { psu.power: false } }
              - { name: same_current, if: first.milliamps != second.milliamps, then: [fail: Two currents differ] }
              - { name: dead, wait: "!psu.power", timeout: 1s }
              - { name: lift, run: probes.retract }
          - name: judge
            if: nest.good && (nest.milliamps < 400 || nest.milliamps > 600)
            then: [{ reject: nest, reason: Its current is wrong }]
          - name: sort
            if: nest.good
            then: [run: passer.extend, run: passer.retract]
            else: [run: failer.extend, run: failer.retract]
          - { name: book, finish: nest }

setup: stand.setup
cycle: stand.test
estop: { pressed: "!io.estop_ok" }

simulation:
  start: { io.estop_ok: true }
  parts: { serial: "C${1000 + id}", milliamps: [500, 900, 480], tested: false } # Every third has a shorted turn.
  stations:
    magazine: { supply: 200ms }
    nest: {}
    passed: { remove: 0s, accepts: part.tested && part.milliamps < 600 }
    failed: { remove: 0s, scrap: true }
  inputs:
    io.in_nest: stations.nest.occupied
    reader.code: ${stations.nest.serial}
    psu.milliamps: "psu.power && probes.position > 0.99 ? stations.nest.milliamps : 0"
  reactions:
    feed: { when: feeder.extended, move: [magazine, nest] }
    test: { when: psu.power && probes.position > 0.99, after: 100ms, set: { stations.nest.tested: true } }
    pass: { when: passer.extended, move: [nest, passed] }
    fail: { when: failer.extended, move: [nest, failed] }
  records: { of: part.tested, by: serial }
  invariants:
    arc: { never: psu.power && probes.position < 0.99 }
