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
