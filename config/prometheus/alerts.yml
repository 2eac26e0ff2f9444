groups:
  - name: uniflow
    rules:
      - alert: UniflowUnreachable
        expr: up{job="uniflow"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      # The alarm is there for a stall that was over between two scrapes.
      - alert: UniflowPumpStalled
        expr: |
          max by (instance) (
            1 - uniflow_pump_up or uniflow_alarm_standing{code="pump_stalled"}
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: "The pump of {{ $labels.instance }} has stalled"

      - alert: UniflowDeviceDown
        expr: uniflow_device_up == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} does not answer"

      # More than 1% of requests fail. A device that is down has its own alert.
      - alert: UniflowBusErrors
        expr: |
          sum without (kind) (rate(uniflow_bus_errors_total[5m]))
            / rate(uniflow_bus_requests_total[5m]) > 0.01
          and on (instance, device) min_over_time(uniflow_device_up[1m]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Requests to {{ $labels.device }} on {{ $labels.bus }} of {{ $labels.instance }} are failing"

      # Five minutes in one step, unless the flow has a step that usually takes over half as long.
      - alert: UniflowFlowStuck
        expr: |
          uniflow_flow_step_age_seconds > 300
          unless on (instance, flow)
            uniflow_flow_step_age_seconds < on (instance, flow)
              2 * max by (instance, flow) (uniflow:step_duration_seconds:mean1d)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.flow }} of {{ $labels.instance }} is stuck in a step"

      # The last hour is over 10% and 50 ms slower than the last day that the step ran a week ago.
      - alert: UniflowStepSlowing
        expr: |
          uniflow:step_duration_seconds:mean1h
            > 1.1 * last_over_time(uniflow:step_duration_seconds:mean1d[2d] offset 7d)
          and
          uniflow:step_duration_seconds:mean1h
            > 0.05 + last_over_time(uniflow:step_duration_seconds:mean1d[2d] offset 7d)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.flow }}.{{ $labels.task }}.{{ $labels.step }} of {{ $labels.instance }} is slower than last week"

  # Means come from sums and counts, so they are exact whatever the buckets.
  - name: uniflow-means
    interval: 1m
    rules:
      - record: uniflow:step_duration_seconds:mean1h
        expr: |
          increase(uniflow_step_duration_seconds_sum[1h])
            / (increase(uniflow_step_duration_seconds_count[1h]) >= 10)

  - name: uniflow-daily-means
    interval: 4m
    rules:
      - record: uniflow:step_duration_seconds:mean1d
        expr: |
          increase(uniflow_step_duration_seconds_sum[1d])
            / (increase(uniflow_step_duration_seconds_count[1d]) > 0)
