# One station of the line: a shuttle that carries a clamped part from its entry, past a tool,
# to its exit. The line runs this file twice. It knows nothing of the line.
name: station

buses:
  plc: { modbus_tcp: { address: "127.0.0.1:5020" } }
  rs485: { modbus_rtu: { port: /dev/ttyUSB0, baud: 115200 } }

devices:
  shuttle:
    driver: leadshine_icl
    bus: rs485
    unit: 1
    pulses_per_mm: 500
    limits: [0, 300]
    speed: 400
    homing_speed: 200
    acceleration: 2000
  io:
    driver: modbus_io
    bus: plc
    unit: 1
    signals:
      clamp: { coil: 0, safe: keep }
      tool: { coil: 1, safe: false }

positions: { entry: 0, tool: 150, exit: 300 }

sequences:
  station:
    tasks:
      prepare:
        description: Home the shuttle
        steps:
          - { name: enable, run: shuttle.enable }
          - { name: home, run: shuttle.home }
      take:
        description: Clamp the part that is at the entry
        steps:
          - { name: to_entry, run: shuttle.move_to, args: { position: positions.entry } }
          - { name: clamp, set: { io.clamp: true } }
      process:
        description: Work on the part, and carry it to the exit
        steps:
          - { name: to_tool, run: shuttle.move_to, args: { position: positions.tool } }
          - { name: tool_on, set: { io.tool: true } }
          - { name: work, delay: 500ms }
          - { name: tool_off, set: { io.tool: false } }
          - { name: to_exit, run: shuttle.move_to, args: { position: positions.exit } }
        cleanup:
          - { name: tool_safe, set: { io.tool: false } }
      release:
        description: Let go of the part
        steps:
          - { name: unclamp, set: { io.clamp: false } }
          - { name: count, count: good }

setup: station.prepare
