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

- name: trouble on nodes and in plans
  interval: 1m
  input_series:
  - {series: 'edgejobs_leader', values: 1x1500}
  - {series: 'edgejobs_nodes_offline_for{hours="1"}', values: 5x1500}
  - {series: 'edgejobs_nodes_offline_for{hours="24"}', values: 0x10 2x1490}
  - {series: 'edgejobs_target_unhealthy_nodes{target="self"}', values: 0x1500}
  - {series: 'edgejobs_target_unhealthy_nodes{target="till"}', values: 0x10 3x1490}
  - {series: 'edgejobs_nodes_disk_above{percent="80"}', values: 4x1500}
  - {series: 'edgejobs_nodes_disk_above{percent="90"}', values: 0x10 1x1490}
  - {series: 'edgejobs_plans{phase="Ready"}', values: 1x1500}
  - {series: 'edgejobs_plans{phase="Progressing"}', values: 1x1500}
  - {series: 'edgejobs_plans{phase="Stopped"}', values: 0x10 1x1490}
  - {series: 'edgejobs_plans{phase="Restored"}', values: 0x10 1x1490}
  - {series: 'edgejobs_plans{phase="Invalid"}', values: 0x10 1x1490}
  - {series: 'edgejobs_plans{phase="Paused"}', values: 0x10 1x1490}
  - {series: 'edgejobs_plan_nodes{plan="tills",state="Waiting"}', values: 7x1500}
  - {series: 'edgejobs_plan_nodes{plan="tills",state="Offline"}', values: 5x1500}
  - {series: 'edgejobs_plan_nodes{plan="tills",state="Failed"}', values: 0x10 1x1490}
  - {series: 'edgejobs_plan_nodes{plan="tills",state="Drifted"}', values: 0x10 2x1490}
  - {series: 'edgejobs_plan_nodes{plan="trial",state="Conflict"}', values: 0x10 1x1490}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 10m, exp_samples: []}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="EdgeJobsNodesLongOffline"}', value: 1}
    - {labels: '{alertname="EdgeJobsTargetUnhealthy"}', value: 1}
    - {labels: '{alertname="EdgeJobsDiskFull"}', value: 1}
    - {labels: '{alertname="EdgeJobsPlanHalted"}', value: 3}
    - {labels: '{alertname="EdgeJobsPlanNodesDiffer"}', value: 3}
  - expr: count(ALERTS{alertstate="firing",alertname="EdgeJobsPlanPaused"})
    eval_time: 24h20m
    exp_samples: [{labels: '{}', value: 1}]
  alert_rule_test:
  - alertname: EdgeJobsTargetUnhealthy
    eval_time: 30m
    exp_alerts:
    - exp_labels: {severity: warning, target: till}
      exp_annotations:
        summary: The target till fails its health check on online nodes (3).
        description: kubectl edgejobs nodes --unhealthy lists them.

- name: a service that recovers, a stop that is undone and a short pause are no trouble
  interval: 1m
  input_series:
  - {series: 'edgejobs_leader', values: 1x90}
  - {series: 'edgejobs_target_unhealthy_nodes{target="till"}', values: 0x10 1x10 0x70}
  - {series: 'edgejobs_plans{phase="Stopped"}', values: 0x10 1x3 0x77}
  - {series: 'edgejobs_plan_nodes{plan="tills",state="Failed"}', values: 0x10 1x3 0x77}
  - {series: 'edgejobs_plans{phase="Paused"}', values: 0x10 1x60 0x20}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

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
