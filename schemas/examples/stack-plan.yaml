# Runs as it is on `scripts/stack up`. With v3.0.0, the first node rolls back and the revision stops:
#   kubectl edgejobs undo nodeplan/stack-plan
apiVersion: edgejobs.io/v1
kind: NodePlan
metadata:
  name: stack-plan
spec:
  labelSelector: {}
  images: [registry.localhost/demo/sidecar:v1]
  target: demo
  version: v2.0.0
  updateFields:
    greeting: good morning
  concurrency: 3
  rollout:
    stages:
    - nodes: 1
