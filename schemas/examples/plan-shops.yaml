# Keeps every till at one version and config. Each revision goes to one lab device, then to a tenth of the nodes that
# differ, then to the rest. Tills change at night by their own clock, and every shop keeps one that works.
apiVersion: edgejobs.io/v1
kind: NodePlan
metadata:
  name: shops
spec:
  labelSelector:
    matchLabels: {role: till}
  target: till
  version: v2.0.0
  updateFields:
    theme: dark
  concurrency: 50
  rollout:
    stages:
    - nodes: 1
      labelSelector:
        matchLabels: {ring: lab}
      soakSeconds: 600
    - nodes: 10%
      soakSeconds: 3600
    window: {startTime: "22:00", endTime: "04:00", timeZone: node}
    perGroup: {labelKey: shop, minHealthy: 1}
