# Each alert is quiet, fires and clears. Run with `promtool test rules`.
rule_files: [../../config/prometheus/alerts.yml]
evaluation_interval: 1m
group_eval_order: [uniflow-daily-means, uniflow-means, uniflow]

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="uniflow", instance="a"}', values: 1 1 0 0 0 1 }
    alert_rule_test:
      - { alertname: UniflowUnreachable, eval_time: 2m }
      - alertname: UniflowUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, job: uniflow, instance: a }
            exp_annotations: { summary: a cannot be scraped }
      - { alertname: UniflowUnreachable, eval_time: 5m }

  # The first stall is scraped while it lasts. The second is known only by its alarm.
  - interval: 1m
    input_series:
      - { series: 'uniflow_pump_up{instance="a"}', values: 1 0 1 1 1 }
      - series: uniflow_alarm_standing{instance="a", code="pump_stalled", severity="alarm", source="cell"}
        values: _ _ 0 1 0
    alert_rule_test:
      - { alertname: UniflowPumpStalled, eval_time: 0m }
      - alertname: UniflowPumpStalled
        eval_time: 1m
        exp_alerts: &stalled
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: The pump of a has stalled }
      - { alertname: UniflowPumpStalled, eval_time: 2m }
      - { alertname: UniflowPumpStalled, eval_time: 3m, exp_alerts: *stalled }
      - { alertname: UniflowPumpStalled, eval_time: 4m }

  - interval: 1m
    input_series:
      - { series: 'uniflow_device_up{instance="a", device="x"}', values: 1 0 0 1 }
    alert_rule_test:
      - { alertname: UniflowDeviceDown, eval_time: 1m }
      - alertname: UniflowDeviceDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, device: x }
            exp_annotations: { summary: x of a does not answer }
      - { alertname: UniflowDeviceDown, eval_time: 3m }

  # x fails 5% of its requests for a while, y 0.1% always, and z is down.
  - interval: 1m
    input_series:
      - { series: 'uniflow_device_up{instance="a", device="x"}', values: 1x40 }
      - { series: 'uniflow_device_up{instance="a", device="y"}', values: 1x40 }
      - { series: 'uniflow_device_up{instance="a", device="z"}', values: 0x40 }
      - { series: 'uniflow_bus_requests_total{instance="a", bus="b", device="x"}', values: 0+1000x40 }
      - { series: 'uniflow_bus_requests_total{instance="a", bus="b", device="y"}', values: 0+1000x40 }
      - { series: 'uniflow_bus_requests_total{instance="a", bus="b", device="z"}', values: 0+10x40 }
      - series: uniflow_bus_errors_total{instance="a", bus="b", device="x", kind="bad_reply"}
        values: 0x10 50+50x14 750x15
      - series: uniflow_bus_errors_total{instance="a", bus="b", device="y", kind="timeout"}
        values: 0+1x40
      - series: uniflow_bus_errors_total{instance="a", bus="b", device="z", kind="timeout"}
        values: 0+10x40
    alert_rule_test:
      - { alertname: UniflowBusErrors, eval_time: 10m }
      - alertname: UniflowBusErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, bus: b, device: x }
            exp_annotations: { summary: Requests to x on b of a are failing }
      - { alertname: UniflowBusErrors, eval_time: 35m }

  # Both stay in a step for 12 minutes, but the oven usually bakes for 20.
  - interval: 1m
    input_series:
      - { series: 'uniflow_flow_step_age_seconds{instance="a", flow="loader"}', values: 0x9 0+60x12 0 }
      - { series: 'uniflow_flow_step_age_seconds{instance="a", flow="oven"}', values: 0x9 0+60x12 0 }
      - series: uniflow_step_duration_seconds_sum{instance="a", flow="oven", task="t", step="bake"}
        values: 0 1200x24
      - series: uniflow_step_duration_seconds_count{instance="a", flow="oven", task="t", step="bake"}
        values: 0 1x24
    alert_rule_test:
      - { alertname: UniflowFlowStuck, eval_time: 14m }
      - alertname: UniflowFlowStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, flow: loader }
            exp_annotations: { summary: loader of a is stuck in a step }
      - { alertname: UniflowFlowStuck, eval_time: 23m }

  # 100 runs every 10 minutes for a week and two hours. Then for three hours `clamp` takes 2.3 s
  # instead of 2, and `blink` 2 ms instead of 1.
  - interval: 10m
    input_series:
      - series: uniflow_step_duration_seconds_count{instance="a", flow="f", task="t", step="clamp"}
        values: 0+100x1060
      - series: uniflow_step_duration_seconds_sum{instance="a", flow="f", task="t", step="clamp"}
        values: 0+200x1020 204230+230x17 208340+200x21
      - series: uniflow_step_duration_seconds_count{instance="a", flow="f", task="t", step="blink"}
        values: 0+100x1060
      - series: uniflow_step_duration_seconds_sum{instance="a", flow="f", task="t", step="blink"}
        values: 0+0.1x1020 102.2+0.2x39
    alert_rule_test:
      - { alertname: UniflowStepSlowing, eval_time: 7d2h }
      - alertname: UniflowStepSlowing
        eval_time: 7d4h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, flow: f, task: t, step: clamp }
            exp_annotations: { summary: f.t.clamp of a is slower than last week }
      - { alertname: UniflowStepSlowing, eval_time: 7d7h }
