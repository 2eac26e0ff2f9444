name: An axis that is unplugged with a part in the gripper must be homed again
cell: ../../config/cells/pick_and_place.yaml
steps:
  - run: line.setup
  - start: line.cycle
  - reach: loader.place.carry
  - { fault: unplugged, on: load_x }
  - { await: line.cycle, outcome: failed, code: device_down }
  - { alarm: device_down, source: load_x }
  - repair: load_x
  - expect: "!load_x.homed"
  - { never: sim.load_x.moving, for: 1s }
  - recover: 1min
  - expect: sim.world.scrapped == 1 && sim.world.made == 1
