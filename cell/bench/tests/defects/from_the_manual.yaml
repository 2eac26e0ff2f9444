# Mistakes that were planted in sound cells, from the manual alone. Each cell still passes `check` and runs
# undisturbed cycles. `shown_by` passes on the sound cell and fails on the edited one.

- name: staking_is_repeated
  harm: "A stop while the punch is down has the hinge staked again, and it is shipped as good two nests later."
  found_by: "stuck_sensor on punch at ejector.retract.vent in the setup, for program.setup/ejector.retract.ejector.retract"
  cell: cells/staking_line.yaml
  edits:
    - old: "    stake: anvil\n"
      new: "    stake: { at: anvil, if_cut_short: repeat }\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {expect: sim.punch.extended}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: flap_is_left_on_good
  harm: "A hinge that a stop has spoilt is shipped if a good one is ahead of it in the line, since nothing turns the flap back."
  found_by: "punch.stop at greaser.grease.work#done in the cycle"
  cell: cells/staking_line.yaml
  edits:
    - old: ", else: [run: flap.retract] }"
      new: " }"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: sorter.sort.choose}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: booked_out_before_it_leaves
  harm: "A stop between the booking and the push leaves a hinge at the exit unknown, and the next is pushed onto it."
  found_by: "stall on ejector at ejector.retract.vent in the setup, for program.setup/ejector.retract.ejector.retract"
  cell: cells/staking_line.yaml
  edits:
    - old: "          - { name: book, finish: exit }\n"
      new: ""
    - old: "          - { name: eject, run"
      new: "          - { name: book, finish: exit }\n          - { name: eject, run"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: sorter.sort.eject}
    - {delay: 30ms}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: anvil_sensor_is_trusted
  harm: "If the anvil's sensor is stuck on when a run begins, a hinge that was never fed goes down the line and is counted as good."
  found_by: "stuck_sensor on io.on_anvil (true) at ejector.retract.vent in the setup, for program.setup/ejector.retract.ejector.retract"
  cell: cells/staking_line.yaml
  edits:
    - old: "{ reject: anvil, reason: The sensor stayed on }, "
      new: ""
  shown_by:
    - {command: reset}
    - {expect: cell.idle}
    - {fault: stuck_sensor, on: io.on_anvil, value: true}
    - {delay: 100ms}
    - {command: start}
    - {expect: cell.aborted}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}
    - {expect: cell.good <= sim.world.made}

- name: resin_has_no_time_limit
  harm: "If the flow meter sticks during a dose, the resin runs until the housing overflows."
  found_by: "stuck_sensor on io.meter at potter.pot.resin in the cycle"
  cell: cells/potting.yaml
  edits:
    - old: ">= 38, timeout: 1500ms"
      new: ">= 38, timeout: 15s"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: potter.pot.resin}
    - {fault: stuck_sensor, on: io.meter}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: pressure_guards_the_wrong_valve
  harm: "If the hardener's tank loses its pressure after the resin is in, the housing goes to the oven with no hardener."
  found_by: "flipped on io.air_ok at potter.pot.shut_resin in the cycle"
  cell: cells/potting.yaml
  edits:
    - old: "require: io.air_ok, for: io.hardener"
      new: "require: io.air_ok, for: io.resin"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: potter.pot.hardener}
    - {fault: flipped, on: io.air_ok}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: ejects_in_the_cleanup
  harm: "A stop during the dose sends the half-filled housing to the oven, since the push is in the cleanup."
  found_by: "stuck_sensor on feeder at dumper.retract.vent in the setup, for potter.setup/dumper.retract.dumper.retract"
  cell: cells/potting.yaml
  edits:
    - old: "          - { name: eject, run: ejector.extend }\n          - { name: ejector_back, run: ejector.retract }\n          - { name: count, count: good }\n"
      new: "          - { name: count, count: good }\n        cleanup: # Leaves the nozzle free.\n          - { name: eject, run: ejector.extend }\n          - { name: ejector_back, run: ejector.retract }\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: potter.pot.resin}
    - {delay: 200ms}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: hardener_runs_through_a_hold
  harm: "A hold during the hardener's dose leaves its valve open, and the housing is shipped with too much."
  found_by: "step potter at potter.pot.open_hardener in the cycle"
  cell: cells/potting.yaml
  edits:
    - old: "hardener: { coil: 4, safe: false,"
      new: "hardener: { coil: 4, safe: false, on_hold: keep,"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: potter.pot.hardener}
    - {delay: 200ms}
    - {command: hold}
    - {delay: 2s}
    - {command: unhold}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: label_is_read_once
  harm: "A flipped bit in the reader's reply puts the coil's record under another serial number."
  found_by: "corrupt on reader at reader.read.await_reply in the cycle, for stand.test.read"
  cell: cells/coil_tester.yaml
  edits:
    - old: "              - { name: read_again, run: reader.read, into: copy, retry: 1 }\n              - { name: same_label, if: label.code != copy.code, then: [fail: Two labels differ] }\n"
      new: ""
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: stand.test.read}
    - {fault: corrupt, on: reader}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: verdict_is_not_retained
  harm: "If the cell loses power just after a bad coil's test, the verdict is forgotten and the coil is passed."
  found_by: "restart at failer.extend.pressurise in the cycle, for stand.test.failer.extend"
  cell: cells/coil_tester.yaml
  edits:
    - old: "places: { nest: {} }\n"
      new: "places: { nest: {} }\nvariables: { bad: false }\n"
    - old: "            with: { milliamps: first.milliamps }\n"
      new: "            with: { milliamps: first.milliamps }\n            set: { vars.bad: first.milliamps < 400 || first.milliamps > 600 }\n"
    - old: "          - name: judge\n            if: nest.good && (nest.milliamps < 400 || nest.milliamps > 600)\n            then: [{ reject: nest, reason: Its current is wrong }]\n"
      new: ""
    - old: "            if: nest.good\n"
      new: "            if: nest.good && !vars.bad\n"
    - old: "run: failer.retract]\n          - { name: book"
      new: "run: failer.retract, { reject: nest, reason: Its current is wrong }]\n          - { name: book"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: stand.test.sort, nth: 2}
    - {restart: 2s, power_cut: true}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: probes_spring_back
  harm: "With one valve on the probes, the I/O module's loss of power during a test lifts them under load."
  found_by: "stuck_sensor on io.in_nest (true) at stand.test.create in the cycle"
  cell: cells/coil_tester.yaml
  edits:
    - old: "lower: { coil: 1, safe: false } # Two valves, since probes that spring back under load draw an arc.\n      raise: { coil: 4, safe: false }"
      new: "lower: { coil: 1, safe: keep }"
    - old: " retract: io.raise,"
      new: ""
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: stand.test.warm}
    - {fault: power_cycle, on: io}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: setup_forgets_the_coil
  harm: "After a stop that follows the test, the setup throws the coil out and it never gets its record."
  found_by: "alarm on psu at stand.setup.switch_off in the setup"
  cell: cells/coil_tester.yaml
  edits:
    - old: "run: passer.retract, run: failer.retract] }\n"
      new: "run: passer.retract, run: failer.retract] }\n          - { name: clear_nest, if: nest.occupied, then: [run: failer.extend, run: failer.retract, remove: nest] }\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: stand.test.lift}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: brushes_by_the_clock
  harm: "If the brush stalls after it has run up, the casting is shipped with its burr."
  found_by: "stall on brush at head.extend.pressurise in the cycle, for station.deburr.lower"
  cell: cells/deburring.yaml
  edits:
    - old: "wait: brush.speed > 45, settle: 700ms, timeout: 2s"
      new: "delay: 700ms"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: station.deburr.lower}
    - {fault: stall, on: brush}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: waits_for_ever_at_the_stop
  harm: "If the sensor at the stop sticks off, the belt runs on and the cell stays in Execute with no alarm."
  found_by: "stall on belt at station.deburr.arrive in the cycle"
  cell: cells/deburring.yaml
  edits:
    - old: "wait: io.at_stop, timeout: 5s"
      new: "wait: io.at_stop, timeout: never"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: station.deburr.belt_on}
    - {fault: stuck_sensor, on: io.at_stop, value: false}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: drive_must_be_found_stopped
  harm: "If the computer loses power while a motor runs, the new controller refuses the drive and never stops it."
  found_by: "restart …ms after belt.run.speed_up in the cycle, for station.deburr.belt_on"
  cell: cells/deburring.yaml
  edits:
    - file: cells/profiles/vfd.yaml
      old: "  remote:    {"
      new: "  at_rest:   { holding_register: 0x2101, bit: 0, expect: false, description: stop the drive first }\n  remote:    {"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: station.deburr.brush}
    - {restart: 2s}
    - {expect: '!sim.brush.moving', within: 10s}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: reset_waits_before_it_clears
  harm: "Once a drive has tripped it cannot be reset, since the profile waits for the trip to go before it clears it."
  found_by: "alarm on belt at belt.reset.send in the setup, for station.setup.reset_belt"
  cell: cells/deburring.yaml
  edits:
    - file: cells/profiles/vfd.yaml
      old: "    - write: { clear: 2 }\n"
      new: "    - { until: trip_code == 0, help: mend the cause of the trip }\n    - write: { clear: 2 }\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: station.deburr.brush}
    - {fault: alarm, on: brush}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: stop_pauses_first
  harm: "If the hood is opened during the brushing, the brush turns on for too long, since the profile pauses before its stop."
  found_by: "flipped on io.hood_closed …ms after brush.run.speed_up in the cycle, for station.deburr.brush_on"
  cell: cells/deburring.yaml
  edits:
    - file: cells/profiles/vfd.yaml
      old: "    - write: { command: 0x01 }\n"
      new: "    - wait: 1s # The drive needs a pause between two commands.\n    - write: { command: 0x01 }\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: station.deburr.brush}
    - {fault: flipped, on: io.hood_closed}
    - {delay: 3s}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: hold_lifts_and_never_lowers
  harm: "A hold during the dip lifts the terminal out of the pot, nothing puts it back, and it is shipped with no solder."
  found_by: "hold at z.move_to.send in the cycle, for gantry.visit.lower"
  cell: cells/tinning.yaml
  edits:
    - old: "setup: gantry.setup\n"
      new: "  pot: # No terminal is left in the solder during a hold.\n    tasks:\n      draw: { steps: [{ run: z.move_to, args: { position: 0 } }] }\n\nsupervisor: { states: { holding: pot.draw } }\nsetup: gantry.setup\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: gantry.tin.dip}
    - {command: hold}
    - {expect: cell.held}
    - {delay: 1s}
    - {command: unhold}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: activation_waits_for_empty_fingers
  harm: "After a stop with a terminal in the hand the cell cannot be reset, since the profile will not activate fingers that are on a part."
  found_by: "unplugged on io …ms after x.move_to.arrive in the cycle, for gantry.visit.travel"
  cell: cells/tinning.yaml
  edits:
    - file: cells/profiles/fingers.yaml
      old: "    - write: { initialise: 1 }\n"
      new: "    - { until: state != 2, help: take the part out first }\n    - write: { initialise: 1 }\n"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: gantry.tin.to_pot}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: homes_only_if_unhomed
  harm: "After a stop with the hand down, the setup skips the lift of an axis that is still homed, and drags the hand sideways."
  found_by: "stall on hand at hand.open.send in the setup, for gantry.setup.open"
  cell: cells/tinning.yaml
  edits:
    - old: "[run: z.home, run: x.home]"
      new: "[{ if: \"!z.homed\", then: [run: z.home] }, run: x.home]"
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: gantry.tin.dip}
    - {command: stop}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: grip_is_not_checked_again
  harm: "A terminal that falls on the way to the rack is counted as good."
  found_by: "dropped_part on hand …ms after z.move_to.arrive #2 in the cycle, for gantry.lift.lift"
  cell: cells/tinning.yaml
  edits:
    - old: "          - { name: still_there, wait: hand.holding, timeout: 200ms }\n"
      new: ""
  shown_by:
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: gantry.tin.to_rack}
    - {fault: dropped_part, on: hand}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}
    - {expect: cell.good <= sim.world.made}

- name: camera_may_take_too_long
  harm: "If the camera answers late, the lamp stays on meanwhile and a yellowed lens is shipped."
  found_by: "late on camera (2500ms) at camera.look.call in the cycle, for curer.cure.look"
  cell: cells/uv_curing.yaml
  edits:
    - old: "timeout: 600ms"
      new: "timeout: 5s"
  prepare:
    - {answer: camera.look, reply: {success: true}, after: 100ms}
    - {answer: camera.archive, reply: {success: true}, after: 100ms}
  shown_by:
    - {answer: camera.look, reply: {success: true}, after: 3s}
    - {answer: camera.look, reply: {success: true}, after: 100ms}
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: curer.cure.look, nth: 2}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: catch_skips_the_cure
  harm: "If the camera fails, the catch also skips the cure, and a wet lens is shipped."
  found_by: "vanished on camera at dumper.retract.vent in the setup, for curer.setup/dumper.retract.dumper.retract"
  cell: cells/uv_curing.yaml
  edits:
    - old: "              - { name: lamp_off, set: { io.lamp: false } }\n"
      new: "              - { name: lamp_off, set: { io.lamp: false } }\n            catch: [set: { io.lamp: false }, log: The camera took no picture]\n"
  prepare:
    - {answer: camera.look, reply: {success: true}, after: 100ms}
    - {answer: camera.archive, reply: {success: true}, after: 100ms}
  shown_by:
    - {answer: camera.look, fail: No picture, after: 100ms}
    - {answer: camera.look, reply: {success: true}, after: 100ms}
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: curer.cure.look, nth: 2}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}

- name: retry_counts_again
  harm: "If the archive fails once, the retry counts the lens a second time."
  found_by: "vanished on camera at curer.cure.cure in the cycle"
  cell: cells/uv_curing.yaml
  edits:
    - old: "run: camera.archive, retry: 1 }"
      new: "run: camera.archive }"
    - old: "          - name: book\n"
      new: "          - name: book\n            retry: 1\n"
  prepare:
    - {answer: camera.look, reply: {success: true}, after: 100ms}
    - {answer: camera.archive, reply: {success: true}, after: 100ms}
  shown_by:
    - {answer: camera.archive, fail: The disk is busy, after: 100ms}
    - {answer: camera.archive, reply: {success: true}, after: 100ms}
    - {command: reset}
    - {expect: cell.idle, within: 30s}
    - {command: start}
    - {reach: curer.cure.archive, nth: 2}
    - {settle: 60s}
    - {recover: 60s}
    - {cycles: 3}
    - {expect: cell.good <= sim.world.made}
