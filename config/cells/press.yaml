name: press
description: A shuttle feeds blanks to a press that has a PLC of its own. A line PLC commands the cell.

#  scrap    magazine        die        outfeed
#    |---------+-------------+------------+--|     The shuttle carries a cup on a lift cylinder.
#    0        100           250          400

buses:
  rack: { modbus_tcp: { address: "192.0.2.20:502" }, scan: 20ms }
  press_plc: { modbus_tcp: { address: "192.0.2.21:502" }, scan: 20ms }
  line_plc: { modbus_tcp: { address: "192.0.2.22:502" }, scan: 100ms }
  servo: { modbus_rtu: { port: /dev/ttyUSB0, baud: 115200 } }

devices:
  io:
    driver: modbus_io
    bus: rack
    unit: 1
    signals: # Addresses are zero-based. `safe` makes a signal an output.
      estop_ok: { discrete_input: 0 }
      blank_ready: { discrete_input: 1 }
      in_die: { discrete_input: 2 }
      outfeed_full: { discrete_input: 3 }
      lift_up: { discrete_input: 4 }
      lift_down: { discrete_input: 5 }
      vacuum_ok: { discrete_input: 6 }
      lower: { coil: 0, safe: false } # A spring raises the lift.
      suck: { coil: 1, safe: keep }
      blow: { coil: 2, safe: false }
  plc:
    description: The registers of the press's own PLC.
    driver: modbus_io
    bus: press_plc
    unit: 1
    signals:
      ready: { discrete_input: 0 }
      busy: { discrete_input: 1 }
      done: { discrete_input: 2 }
      start: { coil: 0, safe: false }
      acknowledge: { coil: 1, safe: false }
      force: { holding_register: 0, scale: 0.1, safe: keep }
      depth: { input_register: 0, scale: 0.01 }
      fault: { input_register: 1 }
  line:
    description: PackML registers, for the PLC that runs the line.
    driver: modbus_io
    bus: line_plc
    unit: 1
    signals:
      command: { holding_register: 0 }
      mode_command: { holding_register: 1 }
      state: { holding_register: 2, safe: 9 } # 9 is Aborted.
      mode: { holding_register: 3, safe: keep }
      alive: { holding_register: 4, heartbeat: 500ms }

  shuttle:
    driver: cia402
    bus: servo
    unit: 1
    pulses_per_mm: 1000
    limits: [0, 420]
    speed: 500
    acceleration: 5000
    homing_speed: 200
    velocity_scale: 1000
    acceleration_scale: 1000
    order: cdab
    registers: # Take these from your drive's manual.
      controlword: 0x100
      statusword: 0x101
      mode: 0x102
      mode_display: 0x103
      target_position: 0x104
      actual_position: 0x106
      profile_velocity: 0x108
      profile_acceleration: 0x10A
      profile_deceleration: 0x10C
      error_code: 0x10E
  lift: { driver: cylinder, extend: io.lower, extended: io.lift_down, retracted: io.lift_up, travel_time: 200ms }
  cup: { driver: vacuum, valve: io.suck, blow_off: io.blow, switch: io.vacuum_ok, release_time: 100ms }
  ram:
    driver: plc_station
    full_speed: true # Its own PLC sets its speed, so it may work under the speed override.
    start: plc.start
    done: plc.done
    acknowledge: plc.acknowledge
    ready: plc.ready
    busy: plc.busy
    error_code: plc.fault
    errors: { 1: oil pressure is low, 2: the tool is overloaded }
    args:
      force: { to: plc.force, type: float, min: 5, max: 60, description: In kN }
    results:
      depth: { from: plc.depth, type: float, description: In mm }
    timeout: 3s

positions: { scrap: 0, magazine: 100, die: 250, outfeed: 400 }

sequences:
  feeder:
    tasks:
      pick:
        args: { at: float }
        steps:
          - { name: approach, run: shuttle.move_to, args: { position: at } }
          - { name: lower, run: lift.extend }
          - { name: grip, run: cup.close }
          - { name: check_grip, if: "!cup.holding", then: [{ fail: The cup found no part, code: no_part }] }
          - { name: raise, run: lift.retract }
      place:
        args: { at: float }
        steps:
          - { name: carry, run: shuttle.move_to, args: { position: at } }
          - { name: lower, run: lift.extend }
          - { name: check_grip, if: "!cup.holding", then: [{ fail: The part has fallen off, code: part_lost }] }
          - name: release
            run: cup.open
            on_timeout: # The spring is about to raise the lift, and a part that only sticks would fall.
              - { name: grip_again, run: cup.close }
              - { fail: The part sticks to the cup, code: part_stuck }
          - { name: raise, run: lift.retract }

  program:
    tasks:
      setup:
        description: Makes the cell ready, and scraps any part that a fault has left half done.
        steps:
          - { name: reset_press, run: ram.reset }
          - { name: reset_lift, run: lift.reset }
          - { name: raise, run: lift.retract }
          - { name: reset, run: shuttle.reset }
          - { name: enable, run: shuttle.enable }
          - { name: home, run: shuttle.home }
          - { name: let_go, run: cup.open }
          - name: clear_die
            if: io.in_die
            then:
              - { name: take, run: feeder.pick, args: { at: positions.die } }
              - { name: scrap, run: feeder.place, args: { at: positions.scrap } }
      cycle:
        description: Presses one blank, and sorts it by the depth that the press reports.
        steps:
          - { name: await_blank, wait: io.blank_ready, timeout: 5s }
          - { name: take_blank, run: feeder.pick, args: { at: positions.magazine } }
          - { name: load, run: feeder.place, args: { at: positions.die } }
          - { name: stand_clear, run: shuttle.move_to, args: { position: positions.magazine } }
          - { name: press, run: ram.run, args: { force: 35 }, into: stroke }
          - { name: unload, run: feeder.pick, args: { at: positions.die } }
          - name: judge
            if: stroke.depth >= 4.3 && stroke.depth <= 4.7
            then:
              - { name: await_room, wait: "!io.outfeed_full", timeout: 5s }
              - { name: deliver, run: feeder.place, args: { at: positions.outfeed } }
              - { name: good, count: good }
            else:
              - { name: report, log: "Scrapping a part that is ${stroke.depth} mm deep" }
              - { name: scrap, run: feeder.place, args: { at: positions.scrap } }
              - { name: rejected, count: rejected }
      park:
        description: Leaves the die and the outfeed free at the end of a batch.
        steps:
          - { name: park, run: shuttle.move_to, args: { position: positions.scrap } }

setup: program.setup
cycle: program.cycle
supervisor:
  states: { completing: program.park }
  plc: { state: line.state, mode: line.mode, command: line.command, mode_command: line.mode_command }

interlocks:
  die_clear: { require: shuttle.homed && shuttle.position < 150 && io.in_die, for: ram.run }
  path_clear: { require: io.lift_up && !plc.busy, for: shuttle.move_to }

estop: { pressed: "!io.estop_ok" }

# The world around the simulated devices. A real cell ignores it.
simulation:
  start: { io.estop_ok: true, ram.work_time: 0.4 }
  parts: { depth: [4.5, 4.45, 3.9, 4.55], pressed: false } # The third of every four is too hard.
  stations:
    magazine: { supply: 500ms }
    die: {}
    outfeed: { remove: 500ms, accepts: part.pressed && part.depth > 4.2 }
    bin: { remove: 0s, scrap: true }
  carriers:
    cup:
      gripper: cup
      reaches:
        bin: { shuttle: 0 }
        magazine: { shuttle: 100, lift: 1 }
        die: { shuttle: 250, lift: 1 }
        outfeed: { shuttle: 400, lift: 1 }
      tolerance: 0.5
  inputs:
    io.blank_ready: stations.magazine.occupied
    io.in_die: stations.die.occupied
    io.outfeed_full: stations.outfeed.occupied
  reactions:
    stroke:
      when: ram.busy && stations.die.occupied
      set: { stations.die.pressed: true, ram.depth: stations.die.depth }
  invariants:
    shuttle_under_ram: { never: ram.busy && shuttle.position > 170 }
    travels_raised: { never: shuttle.moving && lift.position > 0.1 }
