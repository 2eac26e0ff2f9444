# A cell that only doser_node can run, since only its registry has the driver `doser`.
name: gluer
buses:
  plc: { modbus_tcp: { address: "127.0.0.1:5020" } }
devices:
  io: { driver: modbus_io, bus: plc, unit: 1, signals: { valve: { coil: 0, safe: false } } }
  glue: { driver: doser, valve: io.valve, ml_per_second: 5 }
sequences:
  gluer:
    tasks:
      two_dots:
        steps:
          - { name: first, run: glue.dose, args: { ml: 0.5 } }
          - { name: second, run: glue.dose, args: { ml: 1 } }
