# Alerting rules for Prometheus, which is taken to scrape Tarn as the job "tarn".
groups:
  - name: tarn
    rules:
      - alert: TarnDown
        expr: up{job="tarn"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: TarnDiskLow
        expr: tarn_disk_free_bytes / tarn_disk_bytes < 0.1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has under 10% of its disk left. Writes stop when it is full."
      - alert: TarnWritesFailing
        expr: rate(tarn_request_failures_total{call=~"ProduceLog|PutKv"}[5m]) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing writes."
      - alert: TarnWritesSlow
        expr: histogram_quantile(0.99, rate(tarn_request_duration_seconds_bucket{call=~"ProduceLog|PutKv"}[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One write in a hundred takes over a second on {{ $labels.instance }}."
      - alert: TarnTieringStuck
        expr: tarn_lake_stuck == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.table }} cannot commit to its lake. `tarn lake status` says why."
      - alert: TarnLakeBehind
        # Set this above the longest table.datalake.freshness.
        expr: tarn_lake_lag_seconds > 900
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The lake of {{ $labels.database }}.{{ $labels.table }} is {{ $value | humanizeDuration }} behind."
      - alert: TarnLogHeldBack
        expr: tarn_log_held_bytes > 10e9
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.table }} keeps {{ $value | humanize }}B of log past its time."
      - alert: TarnRowsSetAside
        expr: tarn_lake_set_aside_rows > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} rows of {{ $labels.database }}.{{ $labels.table }} are not in its lake."
