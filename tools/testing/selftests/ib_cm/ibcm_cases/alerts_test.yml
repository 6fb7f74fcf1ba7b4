# SPDX-License-Identifier: GPL-2.0
# In each test one thing is wrong. The others are healthy, or wrong too briefly or in another way.
rule_files: [../../../../ibcm/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'ibcm_up{instance="a",module="stock"}'
        values: 0x20
      - series: 'ibcm_up{instance="b",module="ours"}'
        values: 1x20
      - series: 'ibcm_up{instance="c",module="none"}'
        values: 1x8 0x11
    alert_rule_test:
      - alertname: IbcmModuleDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, module: stock}
            exp_annotations:
              summary: 'The ib_cm of a is "stock", not ours'
              check: ibcm status

  - interval: 1m
    input_series:
      - series: 'node_textfile_mtime_seconds{instance="a",file="/x/ibcm.prom"}'
        values: 0x20
      - series: 'node_textfile_mtime_seconds{instance="b",file="ibcm.prom"}'
        values: 0+60x20
      - series: 'node_textfile_mtime_seconds{instance="c",file="apt.prom"}'
        values: 0x20
    alert_rule_test:
      - alertname: IbcmMetricsStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, file: /x/ibcm.prom}
            exp_annotations:
              summary: 'a has not renewed ibcm.prom for ten minutes'
              check: ibcm stats prometheus

  - interval: 1m
    input_series:
      - series: 'ibcm_peer_health{instance="a",peer="192.0.2.2"}'
        values: 2x8 3x11
      - series: 'ibcm_peer_health{instance="a",peer="192.0.2.3"}'
        values: 1x20
      - series: 'ibcm_peer_health{instance="a",peer="192.0.2.4"}'
        values: 0x9 3x10
    alert_rule_test:
      - alertname: IbcmPeerUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, peer: 192.0.2.2}
            exp_annotations:
              summary: '192.0.2.2 does not answer a'
              check: ibcm ping 192.0.2.2

  - interval: 1m
    input_series:
      - series: 'ibcm_peer_health{instance="a",peer="192.0.2.2"}'
        values: 1x20
      - series: 'ibcm_peer_health{instance="a",peer="192.0.2.3"}'
        values: 3x20
      - series: 'ibcm_peer_health{instance="a",peer="192.0.2.4"}'
        values: 0x9 1x10
    alert_rule_test:
      - alertname: IbcmPeerLossy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, peer: 192.0.2.2}
            exp_annotations:
              summary: 'Messages between a and 192.0.2.2 get lost'
              check: ibcm peers peer 192.0.2.2

  - interval: 1m
    input_series:
      - series: 'ibcm_failures_total{instance="a",device="rxe0",cause="timeout"}'
        values: 0+1x20
      - series: 'ibcm_failures_total{instance="a",device="rxe0",cause="peer_rejected"}'
        values: 0+1x20
      - series: 'ibcm_failures_total{instance="b",device="rxe0",cause="timeout"}'
        values: 0x12 9x7
    alert_rule_test:
      - alertname: IbcmConnectsTimeOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: rxe0, cause: timeout}
            exp_annotations:
              summary: 'Requests from rxe0 of a keep timing out'
              check: ibcm why cause timeout

  - interval: 1m
    input_series:
      - series: 'ibcm_rx_errors_total{instance="a",device="rxe0",cause="backlog_full"}'
        values: 0+1x20
      - series: 'ibcm_rx_errors_total{instance="b",device="rxe0",cause="backlog_full"}'
        values: 7x20
    alert_rule_test:
      - alertname: IbcmBacklogFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: rxe0, cause: backlog_full}
            exp_annotations:
              summary: 'A listener on rxe0 of a cannot keep up'
              check: ibcm why cause backlog_full

  - interval: 1m
    input_series:
      - series: 'ibcm_connect_seconds_bucket{instance="a",device="rxe0",le="0.524288"}'
        values: 0+80x20
      - series: 'ibcm_connect_seconds_bucket{instance="a",device="rxe0",le="1.048576"}'
        values: 0+80x20
      - series: 'ibcm_connect_seconds_bucket{instance="a",device="rxe0",le="2.097152"}'
        values: 0+100x20
      - series: 'ibcm_connect_seconds_bucket{instance="a",device="rxe0",le="+Inf"}'
        values: 0+100x20
      - series: 'ibcm_connect_seconds_bucket{instance="b",device="rxe0",le="0.524288"}'
        values: 0+95x20
      - series: 'ibcm_connect_seconds_bucket{instance="b",device="rxe0",le="1.048576"}'
        values: 0+95x20
      - series: 'ibcm_connect_seconds_bucket{instance="b",device="rxe0",le="2.097152"}'
        values: 0+100x20
      - series: 'ibcm_connect_seconds_bucket{instance="b",device="rxe0",le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: IbcmConnectsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: rxe0}
            exp_annotations:
              summary: 'A tenth of the connects on rxe0 of a take over a second'
              check: ibcm times by peer
