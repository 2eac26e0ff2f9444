# Defects that were written with the controller's code in view. `defect.rs` has the keys.

# In a driver: see `stepper/mod.rs`.

- name: driver_runs_on_while_held
  harm: A hold or a pause in a move does not stop the axis, which runs on to its target.
  found_by: "hold_flow x at x.home.find_home in the setup, for job.setup.home"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: hold_does_not_stop" }]
  shown_by:
    - run: job.setup
    - start: job.cycle
    - expect: sim.x.position > 20
    - { command: hold_flow, args: { flow: job } }
    - { never: sim.x.position > 40, for: 1s }

- name: driver_does_not_stop_homing
  harm: A stop during homing is reported as done and never sent, so the axis goes on.
  found_by: "unplugged on io at x.enable.send in the setup, for job.setup.enable"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: stop_skips_homing" }]
  shown_by:
    - command: reset
    - expect: sim.x.position < 25
    - command: stop
    - { never: sim.x.position < 15, for: 1s }

- name: driver_resends_a_move
  harm: When the reply to a move by a distance is lost, the move is sent again and the slide hits its end stop.
  found_by: "lost on x at x.move_to.send in the cycle, for job.cycle.carry"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: resends_trigger" }]
  shown_by:
    - run: job.setup
    - { fault: lost, on: x }
    - run: job.cycle

- name: driver_takes_an_old_status_for_arrival
  harm: When the reply to a move is late, the status from before it counts as arrival, and the punch hits the moving slide.
  found_by: "lost on x at x.move_to.send in the setup, for job.setup.park"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: trusts_old_status" }]
  shown_by:
    - run: job.setup
    - { fault: late, on: x }
    - run: job.cycle

- name: driver_stays_homed_through_a_power_cycle
  harm: After the drive has lost power the axis still counts as homed, so every move is off by where it stood.
  found_by: "power_cycle on x …ms after x.move_to.arrive in the setup, for job.setup.park"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: stays_homed" }]
  shown_by:
    - cycles: 1
    - { fault: power_cycle, on: x }
    - delay: 5s
    - cycles: 1

- name: driver_ignores_the_alarm
  harm: A drive's alarm is neither shown nor reset, so the cell cannot be started again after one.
  found_by: "alarm on x at x.enable.send in the setup, for job.setup.enable"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: ignores_alarm" }]
  shown_by:
    - cycles: 1
    - { fault: alarm, on: x }
    - delay: 500ms
    - repair: x
    - cycles: 1

- name: driver_resumes_an_old_target
  harm: After an alarm in a move, powering the motor sets the axis off to the old target.
  found_by: "alarm on x at x.move_to.arrive in the setup, for job.setup.park"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: keeps_old_target" }]
  shown_by:
    - run: job.setup
    - start: job.cycle
    - expect: sim.x.position > 20
    - { fault: alarm, on: x }
    - { await: job.cycle, outcome: failed }
    - repair: x
    - run: x.reset
    - run: x.enable
    - { never: sim.x.moving, for: 1s }

- name: driver_waits_out_a_stall
  harm: A blocked axis pushes on for over an hour, with no alarm.
  found_by: "stall on x at x.enable.send in the setup, for job.setup.enable"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: deadline_in_wrong_unit" }]
  shown_by:
    - run: job.setup
    - { fault: stall, on: x }
    - { run: job.cycle, outcome: failed, code: timeout, within: 10s }

- name: driver_takes_a_limit_switch_for_arrival
  harm: A move that a limit switch ends counts as done, so the punch comes down in the wrong place.
  found_by: "limit_switch on x …ms after x.home.find_home in the setup, for job.setup.home"
  cell: cells/punch.yaml
  edits: [{ old: "flaw: none", new: "flaw: limit_is_arrival" }]
  shown_by:
    - run: job.setup
    - start: job.cycle
    - expect: sim.x.position > 20
    - { fault: limit_switch, on: x }
    - { await: job.cycle, outcome: failed }

# In a profile.

- name: profile_stop_waits_for_no_alarm
  harm: The stop waits for a drive with no alarm, so after an alarm it is never confirmed and the cell cannot be started again.
  found_by: "alarm on x at x.enable.send in the setup, for job.setup.enable"
  cell: cells/bar_feeder.yaml
  edits:
    - file: cells/profiles/feeder_drive.yaml
      old: "- trigger: { command: 3 }"
      new: "- trigger: { command: 3 }\n    - until: code == 0"
  shown_by:
    - run: job.setup
    - start: job.cycle
    - expect: sim.x.position > 10
    - { fault: alarm, on: x }
    - { await: job.cycle, outcome: failed }
    - repair: x
    - { cycles: 1, within: 30s }

- name: profile_waits_before_it_stops
  harm: The stop pauses after setting its ramp, so the slide is still moving when a hand has come through the curtain.
  found_by: "unplugged on io …ms after x.enable.power_on in the setup, for job.setup.enable"
  cell: cells/bar_feeder.yaml
  edits:
    - file: cells/profiles/feeder_drive.yaml
      old: "- trigger: { command: 3 }"
      new: "- wait: 500ms\n    - trigger: { command: 3 }"
  shown_by:
    - run: job.setup
    - start: job.cycle
    - expect: sim.x.position > 10
    - set: { io.curtain_clear: false }
    - delay: 1s

# In a cell file.

- name: table_glues_a_part_twice
  harm: A part whose dose a stop has cut short is glued again, and shipped two cycles after the recovery.
  found_by: "restart at loader.load.slide #2 in the cycle, for table.cycle/load.load"
  cell: cells/glue_table.yaml
  edits: [{ old: "              - { name: doubt, set: { \"vars.nests[nest]\": 2 } }\n", new: "" }]
  shown_by:
    - cycles: 1
    - start: table.cycle
    - reach: gluer.dose.drip
    - command: stop
    - expect: cell.stopped
    - cycles: 3

- name: filler_overflows_while_paused
  harm: At a breakpoint or under `hold_flow` the valve stays open, and the cup overflows.
  found_by: "suspend at filler.cycle.open in the cycle"
  cell: cells/filler.yaml
  edits: # The file takes over the valve in a hold of the cell, and overlooks the other ways to pause.
    - { old: "valve: { coil: 0,", new: "valve: { on_hold: keep, coil: 0," }
    - old: "setup: filler.setup\n"
      new: |2
          tap:
            tasks:
              shut: { steps: [set: { vars.was_open: io.valve }, set: { io.valve: false }] }
              reopen: { steps: [set: { io.valve: vars.was_open }] }
        variables: { was_open: false }
        supervisor: { states: { holding: tap.shut, unholding: tap.reopen } }
        setup: filler.setup
  shown_by:
    - { command: breakpoint, args: { flow: filler, step: shut } }
    - command: reset
    - expect: cell.idle
    - command: start
    - reach: filler.cycle.fill
    - delay: 5s

- name: supply_stays_on_after_an_abort
  harm: An abort leaves the supply on, so the board is live under the open lid.
  found_by: "flipped on io.lid_closed at tester.cycle.power_up in the cycle"
  cell: cells/burn_in.yaml
  edits: [{ old: "safe: false", new: "safe: keep" }]
  shown_by:
    - start: tester.cycle
    - expect: sim.psu.power
    - command: abort
    - { expect: "!sim.psu.power", within: 2s }

- name: alarm_is_blind_while_running_empty
  harm: If the fume hood fails while the line runs empty, the last boards are soldered without it.
  found_by: "flipped on io.hood_draws … in the cycle, running empty"
  cell: cells/solder_line.yaml
  edits: [{ old: 'when: "!io.hood_draws"', new: 'when: "!io.hood_draws && cell.execute"' }]
  shown_by:
    - command: reset
    - expect: cell.idle
    - command: start
    - reach: solderer.solder.flow
    - command: complete
    - expect: cell.completing
    - set: { io.hood_draws: false }
    - delay: 1s

- name: lamp_stays_on_for_a_late_camera
  harm: When the remote camera answers late, the lamp stays on for as long and cures the coating.
  found_by: "vanished on camera at checker.cycle.light in the cycle"
  cell: cells/uv_check.yaml
  edits: [{ old: "camera.look, timeout: 1s,", new: "camera.look," }]
  prepare: [{ answer: camera.look, reply: { success: true }, after: 200ms }]
  shown_by:
    - cycles: 1
    - { answer: camera.look, reply: { success: true }, after: 8s }
    - command: reset
    - expect: cell.idle
    - command: start
    - delay: 6s

- name: zone_is_too_small
  harm: If the stage stalls as it leaves the zone, the unloader comes in and hits it.
  found_by: "alarm on stage at unload_x.move_to.send in the cycle, for unloader.pick.approach"
  cell: ../../../../config/cells/pick_and_place.yaml
  edits: [{ old: "stage.x: [4, 40]", new: "stage.x: [14, 40]" }]
  shown_by:
    - command: reset
    - { expect: cell.idle, within: 1min }
    - command: start
    - reach: unloader.pick.approach
    - { fault: stall, on: stage }
    - settle: 30s

- name: interlock_is_missing
  harm: If the air fails in a cut, the spindle runs on in a dry bearing.
  found_by: "flipped on io.air_ok at unload_z.enable.send in the setup, for unloader.setup.enable_z"
  cell: ../../../../config/cells/pick_and_place.yaml
  edits:
    - old: "interlocks:\n  air_bearing: { require: io.air_ok && io.clamped, for: io.spindle }\n"
      new: ""
  shown_by:
    - run: line.setup
    - start: line.cycle
    - reach: machine.process.cut
    - set: { io.air_ok: false }
    - delay: 1s

- name: wait_for_the_clamp_never_ends
  harm: If the clamp's sensor fails, the cell waits for ever with no alarm.
  found_by: "stuck_sensor on io.clamped (false) …ms after load_x.move_to.arrive #3 in the cycle, for loader.load.leave"
  cell: ../../../../config/cells/pick_and_place.yaml
  edits: [{ old: "wait: io.clamped, timeout: 1s", new: "wait: io.clamped, timeout: never" }]
  shown_by:
    - run: line.setup
    - { fault: stuck_sensor, on: io.clamped, value: false }
    - start: line.cycle
    - reach: machine.process.await_clamp
    - { await: line.cycle, outcome: failed, within: 5s }

- name: wait_for_the_bottle_never_ends
  harm: If the scale's bottle sensor fails, the cell waits for ever with no alarm.
  found_by: "stuck_sensor on io.bottle_on_scale (false) …ms after feeder.extend.travel in the cycle, for program.cycle.feed"
  cell: ../../../../config/cells/filling.yaml
  edits: [{ old: "on_scale, timeout: 1s", new: "on_scale, timeout: never" }]
  shown_by:
    - run: program.setup
    - { fault: stuck_sensor, on: io.bottle_on_scale, value: false }
    - { run: program.cycle, outcome: failed, code: timeout, within: 5s }

- name: valve_stays_open_on_a_silent_scale
  harm: If the scale stops answering in a fill, the valve stays open and the bottle overflows.
  found_by: "alarm on scale at scale.weigh.await_reply in the cycle, for filler.dose.tare"
  cell: ../../../../config/cells/filling.yaml
  edits:
    - { old: "require: fresh(scale.weight)", new: "require: fresh(io.tank)" }
    - { old: "vars.fill - 15, timeout: 2s", new: "vars.fill - 15, timeout: 3s" }
  shown_by:
    - command: reset
    - expect: cell.idle
    - command: start
    - reach: scale.weigh.await_reply
    - { fault: stall, on: scale }
    - delay: 5s
