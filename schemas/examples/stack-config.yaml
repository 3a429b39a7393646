# Runs as it is on `scripts/stack up`, and edits edge-N/demo/config.yaml in the stack's directory.
apiVersion: operations.kubeedge.io/v1alpha2
kind: ConfigUpdateJob
metadata:
  name: stack-config
spec:
  target: demo
  updateFields:
    greeting: good morning
  labelSelector: {}
  concurrency: 3
