# Two axes, some I/O and a few sequences: what most of the node's tests run.
name: rig
buses:
  drives: { modbus_tcp: { address: "127.0.0.1:5020" }, timeout: 2s }
devices:
  x:
    driver: leadshine_icl
    bus: drives
    unit: 1
    pulses_per_mm: 500
    limits: [0, 400]
    speed: 300
    acceleration: 2000
  turn:
    driver: leadshine_icl
    bus: drives
    unit: 2
    pulses_per_degree: 100
    limits: [0, 360]
    speed: 360
    acceleration: 2000
variables:
  cleanups: 0
sequences:
  job:
    tasks:
      echo:
        args: { text: { type: text, default: "" } }
        results: { text: text }
        steps:
          - { name: answer, return: { text: "${text}" } }
      shuttle:
        steps:
          - { name: out, run: x.move_to, args: { position: 20 } }
          - { name: back, run: x.move_to, args: { position: 0 } }
      listen:
        results: { count: int }
        steps:
          - { name: await_order, event: order, into: order, timeout: never }
          - { name: answer, return: { count: order.count } }
      nap:
        steps:
          - { name: sleep, delay: 1h }
        cleanup:
          - { name: tidy, delay: 200ms }
          - { name: note, set: { vars.cleanups: vars.cleanups + 1 } }
      complain:
        steps:
          - { name: give_up, fail: no glue left, code: no_glue }
# A machine that is busy with other tests can keep the pump waiting for a while.
watchdog: 10s
