# A stepper drive that moves by a distance. Its register table is made up.
kind: axis
modbus: { order: cdab }
pulses_per_revolution: resolution

registers:
  resolution: { holding_register: 0x01, expect: [200, 51200], example: 4000 }
  command:    { holding_register: 0x10 }
  power:      { holding_register: 0x11, bit: 0 }
  travel:     { holding_register: 0x20, type: i32 }
  rate:       { holding_register: 0x22, unit: rpm, range: [1, 3000] }
  ramp:       { holding_register: 0x23, unit: rpm/s }
  powered:    { holding_register: 0x30, bit: 0 }
  running:    { holding_register: 0x30, bit: 1 }
  referenced: { holding_register: 0x30, bit: 2 }
  code:       { holding_register: 0x31 }
  feedback:   { holding_register: 0x32, type: i32 }

status:
  position: feedback
  enabled: powered
  moving: running
  homed: referenced
  faulted: code == 1 || code == 2
  limit: code == 3
  alarm: code

commands:
  enable: [write: { power: true }]
  disable: [write: { power: false }]
  home: [write: { rate: speed, ramp: acceleration }, write: { command: 2 }]
  move:
    - write: { travel: distance, rate: speed, ramp: acceleration }
    - write: { command: 1 }
  stop:
    - write: { command: 3 }
  reset:
    - write: { command: 4 }

alarms: { 1: overvoltage, 2: following error }
