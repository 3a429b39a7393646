# One node of each shop downloads, at night and at 200 KiB a second. It takes a patch if `kubectl edgejobs delta` has
# published one, and the shop's other nodes get that from it.
apiVersion: operations.kubeedge.io/v1alpha2
kind: ImagePrePullJob
metadata:
  name: till-v2
spec:
  imagePrePullTemplate:
    images:
    - registry.example/shop/till:v2
    labelSelector: {}
    concurrency: 50
  transfer:
    bandwidthLimit: 200Ki
    window: {startTime: "22:00", endTime: "06:00", timeZone: node}
    siteLabel: shop
    deltas: true
