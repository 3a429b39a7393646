# For `promtool test rules`. Each series is healthy at first, and goes wrong after ten minutes.
rule_files: [../../../../broker-bridge/chart/files/alerts.yaml]
tests:
- name: trouble that lasts
  interval: 1m
  input_series:
  - {series: 'edgejobs_leader{instance="a"}', values: 1x10 0x80}
  - {series: 'edgejobs_leader{instance="b"}', values: 0x90}
  - {series: 'edgejobs_api_server_up{instance="a"}', values: 1x10 0x80}
  - {series: 'edgejobs_broker_up{instance="a"}', values: 1x10 0x80}
  - {series: 'edgejobs_status_writes_total{result="failed"}', values: 0x10 1+1x80}
  - {series: 'edgejobs_status_writes_total{result="conflict"}', values: 0+5x90}
  - {series: 'edgejobs_jobs_finished_total{kind="NodeUpgradeJob",state="Failure"}', values: 0x10 1x80}
  - {series: 'edgejobs_jobs_finished_total{kind="ImagePrePullJob",state="Completed"}', values: 0+1x90}
  - {series: 'edgejobs_nodes_enrolled{instance="a"}', values: 10x90}
  - {series: 'edgejobs_nodes_online{instance="a"}', values: 8x10 7x80}
  - {series: 'edgejobs_messages_rejected_total{flaw="bad_signature"}', values: 0x10 1x80}
  - {series: 'edgejobs_messages_rejected_total{flaw="stale"}', values: 0+9x90}
  - {series: 'edgejobs_certificate_expiry_timestamp_seconds{certificate="node"}', values: 2592600x90}
  - {series: 'edgejobs_certificate_expiry_timestamp_seconds{certificate="bridge"}', values: 9000000x90}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 10m, exp_samples: []}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 14m
    exp_samples:
    - {labels: '{alertname="EdgeJobsJobFailed"}', value: 1}
    - {labels: '{alertname="EdgeJobsForgedMessages"}', value: 1}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 80m
    exp_samples:
    - {labels: '{alertname="EdgeJobsNoLeader"}', value: 1}
    - {labels: '{alertname="EdgeJobsApiServerDown"}', value: 1}
    - {labels: '{alertname="EdgeJobsBrokerDown"}', value: 1}
    - {labels: '{alertname="EdgeJobsStatusWritesFailing"}', value: 1}
    - {labels: '{alertname="EdgeJobsNodesOffline"}', value: 1}
    - {labels: '{alertname="EdgeJobsCertificateExpiring"}', value: 1}
  alert_rule_test:
  - alertname: EdgeJobsNodesOffline
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning, instance: a}
      exp_annotations:
        summary: Only 70% of the enrolled nodes are online.
        description: kubectl get edgenodes lists them.

- name: a change of leader, a restart and an empty fleet are no trouble
  interval: 1m
  input_series:
  - {series: 'edgejobs_leader{instance="a"}', values: 1x10 0x20}
  - {series: 'edgejobs_leader{instance="b"}', values: 0x11 1x19}
  - {series: 'edgejobs_broker_up{instance="b"}', values: _x12 0 1x18}
  - {series: 'edgejobs_jobs_finished_total{kind="NodeUpgradeJob",state="Failure"}', values: 3x10 0x20}
  - {series: 'edgejobs_nodes_enrolled{instance="b"}', values: 0x30}
  - {series: 'edgejobs_nodes_online{instance="b"}', values: 0x30}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

- name: no bridge at all
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 6m
    exp_samples: [{labels: '{alertname="EdgeJobsNoLeader"}', value: 1}]
