name: A part that falls is not counted
cell: ../../config/cells/pick_and_place.yaml
steps:
  - run: line.setup
  - start: line.cycle
  - reach: unloader.place.carry
  - { fault: dropped_part, on: unloader }
  - { await: line.cycle, outcome: failed, code: timeout }
  - expect: cell.good == 0 && sim.world.dropped == 1
  - recover: 1min
  - expect: cell.good == 1 && sim.world.made == 1
