# SPDX-License-Identifier: GPL-2.0
# Prometheus's alerts on the series of "ibcm stats prometheus". Name this file under rule_files.
groups:
  - name: ibcm
    rules:
      - alert: IbcmModuleDown
        expr: ibcm_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The ib_cm of {{ $labels.instance }} is "{{ $labels.module }}", not ours'
          check: ibcm status

      # The node exporter serves a file for as long as it is there.
      - alert: IbcmMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?ibcm.prom"} > 600
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has not renewed ibcm.prom for ten minutes'
          check: ibcm stats prometheus

      - alert: IbcmPeerUnreachable
        expr: ibcm_peer_health >= 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.peer }} does not answer {{ $labels.instance }}'
          check: 'ibcm ping {{ $labels.peer }}'

      - alert: IbcmPeerLossy
        expr: ibcm_peer_health == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Messages between {{ $labels.instance }} and {{ $labels.peer }} get lost'
          check: 'ibcm peers peer {{ $labels.peer }}'

      - alert: IbcmConnectsTimeOut
        expr: increase(ibcm_failures_total{cause="timeout"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Requests from {{ $labels.device }} of {{ $labels.instance }} keep timing out'
          check: ibcm why cause timeout

      - alert: IbcmBacklogFull
        expr: increase(ibcm_rx_errors_total{cause="backlog_full"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A listener on {{ $labels.device }} of {{ $labels.instance }} cannot keep up'
          check: ibcm why cause backlog_full

      - alert: IbcmConnectsSlow
        expr: histogram_quantile(0.9, rate(ibcm_connect_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A tenth of the connects on {{ $labels.device }} of {{ $labels.instance }} take over a second'
          check: ibcm times by peer
