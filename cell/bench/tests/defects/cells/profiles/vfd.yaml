# A small variable frequency drive. Its register table is made up.
kind: motor
description: A variable frequency drive

registers:
  command:   { holding_register: 0x2000 }
  frequency: { holding_register: 0x2001, unit: Hz, scale: 0.01, range: [0, 60] }
  clear:     { holding_register: 0x2002 }
  trip_code: { holding_register: 0x2100 }
  run_bit:   { holding_register: 0x2101, bit: 0 }
  remote:    { holding_register: 0x2101, bit: 8 }
  output:    { holding_register: 0x2103, unit: Hz, scale: 0.01 }

status:
  speed: output
  running: run_bit
  faulted: trip_code != 0
  alarm: trip_code

commands:
  run:
    - { until: remote, help: switch the drive from its keypad to RS-485 }
    - write: { command: 0x12, frequency: speed }
  stop:
    - write: { command: 0x01 }
  reset:
    - write: { clear: 2 }
    - { write: { clear: 0 }, repeat: true }

alarms: { 1: overvoltage, 2: overcurrent }
