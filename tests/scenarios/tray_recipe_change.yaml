name: A new recipe keeps the homing, and gets trays of its own
cell: ../../config/cells/tray_tester.yaml
steps:
  - command: reset
  - expect: cell.idle
  - always: x.homed && y.homed && z.homed
    for: 1s
  - command: start
  - reach: line.test.run
  - { command: recipe, args: { name: large }, refused: wrong_state }
  - expect: sim.tester.busy && sim.plc.program == 1
  - command: stop
  - expect: cell.stopped
  # The part in the tester is still one of the old product.
  - { command: recipe, args: { name: large } }
  - { run: line.cycle, outcome: failed, code: part_left }
  - { command: recipe, args: { name: small } }
  - run: tester.reset
  - run: line.cycle
  - expect: sim.stations.passed.count == 1
  # The line's PLC asks for the next product.
  - always: x.homed && y.homed && z.homed
  - set: { plc.recipe_wanted: 2 }
  - expect: recipe.name == 'large' && sim.plc.recipe == 2
  - start: line.cycle
  - reach: pass_tray.make_room.ask
  - reach: line.fetch.grip
  - expect: abs(sim.z.position - 44) < 0.01
  - await: line.cycle
  - expect: sim.plc.program == 2 && sim.world.made == 1 && sim.stations.infeed.count == 47
  - expect: records.recipe == 3
