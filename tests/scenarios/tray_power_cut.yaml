name: After a power cut in mid-tray it goes on where it was
cell: ../../config/cells/tray_tester.yaml
steps:
  - cycles: 9
  # With a part in the tester, the cell knows all that it needs.
  - start: line.cycle
  - reach: line.test.run
  - expect: sim.tester.busy
  - { restart: 10s, power_cut: true }
  - { never: sim.x.moving || sim.y.moving || sim.z.moving, for: 5s }
  - expect: cell.stopped && !x.homed && infeed.full == 38 && cell.good == 6 && records.record == 9
  - cycles: 1
  - expect: cell.good == 7 && records.record == 10 && records.answer == 3

  # The part is let go in its pocket, or a moment too soon. The cell cannot know which, and asks.
  - start: line.cycle
  - reach: pass_tray.place.release
  - { restart: 10s, power_cut: true }
  - cycles: 1
  - expect: records.answer == 4 && passed.full == 8 && sim.stations.passed.count == 8

  - cycles: 37
  - expect: sim.stations.infeed.count == 0 && records.record == 48 && sim.world.dropped == 0
  - expect: cell.good == sim.stations.passed.count && cell.rejected == sim.stations.failed.count
