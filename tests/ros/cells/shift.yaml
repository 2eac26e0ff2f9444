# What a shift needs: a pose to teach, recipes, a retained variable, a record and a question.
name: shift
buses:
  drives: { modbus_tcp: { address: "127.0.0.1:5020" }, timeout: 2s }
devices:
  x: { driver: leadshine_icl, bus: drives, unit: 1, pulses_per_mm: 500, limits: [0, 400], speed: 100 }
groups:
  arm: { axes: { x: x }, clearance: {} }
poses:
  nest: {}
recipes:
  small: { height: 4 }
  large: { height: 12 }
variables:
  codes: { initial: [""], retain: true }
sequences:
  tester:
    tasks:
      judge:
        steps:
          - ask: Is it good?
            timeout: never
            choices:
              pass: [{ record: { height: "${recipe.height}" } }]
              scrap: [{ fail: Scrapped }]
watchdog: 10s
