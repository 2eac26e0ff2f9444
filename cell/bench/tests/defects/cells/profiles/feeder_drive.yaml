kind: axis
description: A made-up stepper drive that moves by a distance
registers:
  command:    { holding_register: 0x10 }
  power:      { holding_register: 0x11, bit: 0 }
  brake_ramp: { holding_register: 0x18, type: i32, unit: pulses/s2 }
  travel:     { holding_register: 0x20, type: i32 }
  rate:       { holding_register: 0x22, type: i32, unit: pulses/s }
  ramp:       { holding_register: 0x24, type: i32, unit: pulses/s2 }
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
  home:
    - write: { rate: speed, ramp: acceleration }
    - write: { command: 2 }
  move:
    - write: { travel: distance, rate: speed, ramp: acceleration }
    - write: { command: 1 }
  stop:
    - write: { brake_ramp: acceleration }
    - trigger: { command: 3 }
  reset: [write: { command: 4 }]
alarms: { 1: overvoltage, 2: following error }
