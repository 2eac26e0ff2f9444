name: Parts are made in order and in time, with the pickers kept apart
cell: ../../config/cells/pick_and_place.yaml
steps:
  - never: sim.load_x.position > 160 && sim.unload_x.position > 160
  - never: cell.alarm
  - { start: load_x.move_to, args: { position: 100 }, refused: not_homed }
  - run: line.setup
  - { start: load_x.move_to, args: { position: 250 }, refused: zone }
  - { run: load_x.move_to, args: { position: 100 }, results: { position: 100 } }
  - { run: line.cycle, not_before: 4s, within: 20s }
  - order: [loader.pick.grip, loader.place.release, machine.process.cut, unloader.pick.grip]
  - cycles: 2
  - expect: cell.good == 3 && sim.world.made == 3 && sim.world.dropped == 0
