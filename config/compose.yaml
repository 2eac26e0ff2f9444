# Prometheus and Grafana for a cell on this computer: docker compose -f config/compose.yaml up -d
#
# Both use the host's network, so that they reach a cell that listens on loopback, and both listen
# on loopback themselves. Grafana is at http://localhost:3000, and asks for a new password for
# `admin` (at first `admin`).
name: uniflow

services:
  prometheus:
    image: prom/prometheus:v2.53.4
    network_mode: host
    restart: unless-stopped
    command:
      - --config.file=/etc/uniflow/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
      - --storage.tsdb.retention.size=10GB
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/uniflow:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.6.1
    network_mode: host
    restart: unless-stopped
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/uniflow/dashboards/overview.json
    volumes:
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/uniflow/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  prometheus:
  grafana:
