apiVersion: 1
providers:
  - name: uniflow
    folder: uniflow
    type: file
    options:
      path: /etc/uniflow/dashboards
