global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: uniflow
    static_configs:
      # One entry for each cell. Dashboards and alerts know a cell by its `instance`.
      - targets: ["127.0.0.1:9464"]
        labels: { instance: cell }
