# A parallel gripper. Its register table is made up.
kind: gripper
description: An electric parallel gripper

registers:
  initialise:  { holding_register: 0x0100 }
  force:       { holding_register: 0x0101, unit: percent, range: [20, 100] }
  target:      { holding_register: 0x0103, unit: percent, scale: 0.1, range: [0, 100] }
  speed:       { holding_register: 0x0104, unit: percent, range: [1, 100] }
  initialised: { holding_register: 0x0200 } # 0 no, 1 yes, 2 under way.
  state:       { holding_register: 0x0201 } # 0 moving, 1 at its target, 2 on a part.
  position:    { holding_register: 0x0202, unit: percent, scale: 0.1 }

status:
  opening: position
  activated: initialised == 1
  moving: initialised == 2 || (initialised == 1 && state == 0)
  holding: initialised == 1 && state == 2

commands:
  activate:
    - write: { initialise: 1 }
  move:
    - { write: { force: force, speed: speed }, repeat: true }
    - write: { target: opening }
  stop:
    - write: { target: opening }
