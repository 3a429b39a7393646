# Example Prometheus alerts for the bridge; docs/tasks/monitoring.md explains the metrics. They assume one fleet.
groups:
- name: edgejobs
  rules:
  - alert: EdgeJobsNoLeader
    expr: absent(edgejobs_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No bridge is leading, so no job moves.
      description: Check that a bridge runs and is scraped. Its /readyz says what it lacks.
  - alert: EdgeJobsApiServerDown
    expr: edgejobs_api_server_up == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A bridge cannot use the API server.
      description: Its log names the request that fails, and the cause.
  - alert: EdgeJobsBrokerDown
    expr: edgejobs_broker_up == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The bridge is not connected to the broker, so every job waits.
      description: Its log says why the connection fails.
  - alert: EdgeJobsStatusWritesFailing
    expr: sum(rate(edgejobs_status_writes_total{result="failed"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The API server keeps refusing the status of a job, which cannot go on without it.
      description: The bridge's log has the reply. Check the RBAC, the CRDs and etcd's quota.
  - alert: EdgeJobsJobFailed
    expr: sum by (kind) (increase(edgejobs_jobs_finished_total{state="Failure"}[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: A job of kind {{ $labels.kind }} has failed.
      description: kubectl events --namespace default --types Warning names it.
  - alert: EdgeJobsNodesOffline
    expr: edgejobs_nodes_online / edgejobs_nodes_enrolled < 0.8
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Only {{ $value | humanizePercentage }} of the enrolled nodes are online.
      description: kubectl get edgenodes lists them.
  - alert: EdgeJobsNodesLongOffline
    expr: edgejobs_nodes_offline_for{hours="24"} > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Nodes have been offline for more than a day ({{ $value }}).
      description: kubectl edgejobs nodes --offline-for 1d lists them.
  - alert: EdgeJobsTargetUnhealthy
    expr: edgejobs_target_unhealthy_nodes > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The target {{ $labels.target }} fails its health check on online nodes ({{ $value }}).
      description: kubectl edgejobs nodes --unhealthy lists them.
  - alert: EdgeJobsDiskFull
    expr: edgejobs_nodes_disk_above{percent="90"} > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Nodes have a disk that is more than 90% full ({{ $value }}).
      description: kubectl edgejobs nodes --disk-above 90 lists them.
  # The alerts on plans use edgejobs_plans where they can, because only the first 50 plans have series of their own.
  - alert: EdgeJobsPlanHalted
    expr: edgejobs_plans{phase=~"Stopped|Restored|Invalid"} > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A plan is {{ $labels.phase }}, so none of its nodes is updated or put right.
      description: kubectl get nodeplans -o wide names it, and says what to do.
  - alert: EdgeJobsPlanPaused
    expr: edgejobs_plans{phase="Paused"} > 0
    for: 24h
    labels: {severity: warning}
    annotations:
      summary: For a whole day, there has been a paused plan with nodes that differ.
      description: kubectl get nodeplans -o wide names it.
  - alert: EdgeJobsPlanNodesDiffer
    expr: edgejobs_plan_nodes{state=~"Failed|Drifted|Conflict"} > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The plan {{ $labels.plan }} has nodes in the state {{ $labels.state }} ({{ $value }}).
      description: kubectl edgejobs status nodeplan/{{ $labels.plan }} says why.
  - alert: EdgeJobsForgedMessages
    expr: sum by (flaw) (increase(edgejobs_messages_rejected_total{flaw=~"bad_signature|misaddressed"}[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: The bridge has rejected messages as {{ $labels.flaw }}.
      description: A device has an old key, or someone else publishes on its topics. The bridge's log names one.
  - alert: EdgeJobsCertificateExpiring
    expr: edgejobs_certificate_expiry_timestamp_seconds - time() < 30 * 24 * 3600
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.certificate }} certificate has less than 30 days left.
      description: For a node, see status.certificateExpiry of the EdgeNodes.
