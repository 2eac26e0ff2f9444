name: A tray is changed with the door open
cell: ../../config/cells/tray_tester.yaml
steps:
  - cycles: 48
  - expect: infeed.full == 0 && sim.stations.infeed.count == 0
  - set: { world.attended: false }
  - command: reset
  - expect: cell.idle
  - command: start
  - reach: line.fetch.ask
  - expect: cell.asking && sim.io.amber
  - set: { io.door_closed: false }
  - expect: cell.held
  - fill: infeed
  - set: { io.done_button: true }
  - expect: "!cell.asking"
  - set: { io.done_button: false }
  - { command: unhold, refused: guard }
  - set: { io.door_closed: true }
  - { never: sim.x.moving || sim.y.moving || sim.z.moving || !cell.held, for: 5s }
  - set: { io.start_button: true }
  - expect: cell.execute
  - settle: 1min
  - expect: cell.completed && infeed.full == 47 && sim.stations.infeed.count == 47
  - expect: cell.good == 31 && sim.stations.passed.count == 31 && passed.full == 31
  - expect: cell.rejected == 18 && sim.stations.failed.count == 18 && records.record == 49
