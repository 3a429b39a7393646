# Every node keeps the two versions that reached it last, and any that is pinned, in use or a plan's.
apiVersion: operations.kubeedge.io/v1alpha2
kind: ImagePrePullJob
metadata:
  name: prune-tills
spec:
  imagePrePullTemplate:
    prune:
      repositories:
      - registry.example/shop/till
      keep: 2
    checkItems: []
    labelSelector: {}
    concurrency: 50
