apiVersion: 1
datasources:
  - name: Prometheus
    uid: uniflow-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData:
      timeInterval: 5s # The scrape interval, from which Grafana works out the range of a rate.
