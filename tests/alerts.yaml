rule_files: [../manifests/monitoring/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: verdicts, but not those of an outside checkpoint
    interval: 1m
    input_series:
      - {series: 'sure_gate_verdict{pipeline="a", verdict="block"}', values: 1x9 0x20}
      - {series: 'sure_gate_verdict{pipeline="a", verdict="inconclusive"}', values: 0x9 1x20}
      - {series: 'sure_gate_verdict{pipeline="a-ad-hoc", verdict="block"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname, pipeline) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="SureBlocked", pipeline="a"}', value: 1}]
      - expr: count by (alertname, pipeline) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="SureInconclusive", pipeline="a"}', value: 1}]
  - name: a failure and a stall count until the next run starts, and a block is no failure
    interval: 5m
    input_series:
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="resolve"}', values: 0x20 6300x10}
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="curate"}', values: 1x30}
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="train"}', values: 2x30}
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="judge"}', values: 2x30}
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="register"}', values: 3x30}
      - {series: 'sure_stage_exit_code{pipeline="a", stage="curate"}', values: 2x30}
      - {series: 'sure_stage_exit_code{pipeline="a", stage="register"}', values: 3x30}
      - {series: 'sure_stage_running{pipeline="a", stage="train"}', values: 1x30}
      - {series: 'sure_stage_running{pipeline="a", stage="judge"}', values: 1x30}
      - {series: 'sure_stage_last_progress_timestamp_seconds{pipeline="a", stage="train"}', values: 60x30}
      - {series: 'sure_stage_last_progress_timestamp_seconds{pipeline="a", stage="judge"}', values: 0+300x30}
    promql_expr_test:
      - expr: count by (alertname, stage) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="SureFailed", stage="curate"}', value: 1}]
      - expr: count by (alertname, stage) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="SureFailed", stage="curate"}', value: 1}
          - {labels: '{alertname="SureStalled", stage="train"}', value: 1}
      - expr: ALERTS
        eval_time: 120m
        exp_samples: []
  - name: a run that never ends, and a week without one
    interval: 5m
    input_series:
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="resolve"}', values: 0x2600}
      - {series: 'sure_stage_last_attempt_timestamp_seconds{pipeline="a", stage="gate"}', values: _x400 120000x2200}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples: [{labels: '{alertname="SureUnfinished"}', value: 1}]
      - expr: ALERTS
        eval_time: 7d
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8d2h
        exp_samples: [{labels: '{alertname="SureScheduleMissed"}', value: 1}]
  - name: a gateway that has lost its values
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{alertname="SureScheduleMissed"}', value: 1}]
