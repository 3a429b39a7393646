# Keeps two pinned images on every till: also on one that is enrolled or switched on later, or that loses an image.
apiVersion: edgejobs.io/v1
kind: NodePlan
metadata:
  name: till-images
spec:
  labelSelector:
    matchLabels: {role: till}
  images:
  - registry.example/shop/sidecar:v7
  - registry.example/shop/printer:v3
  pin: true
  retryTimes: 3
  concurrency: 50
