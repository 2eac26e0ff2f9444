name: Lost, late, split, corrupt and echoed replies cost no part
cell: ../../config/cells/pick_and_place.yaml
steps:
  - never: cell.alarm
  - run: line.setup
  - start: line.cycle
  - { fault: lost, on: load_x }
  - { fault: split, on: plc, times: 20 }
  - { fault: echo, on: right }
  - reach: loader.place.carry
  - { fault: corrupt, on: load_grip }
  - { fault: late, on: stage, by: 150ms }
  - await: line.cycle
  - expect: sim.world.made == 1
