# An image from a registry that wants a login. Any Secret that works for a pod will do:
#   kubectl create secret docker-registry registry-login \
#     --docker-server=registry.example.com --docker-username=USER --docker-password=PASSWORD
# The bridge must be allowed to read Secrets in its namespace; see docs/reference/bridge.md.
apiVersion: operations.kubeedge.io/v1alpha2
kind: ImagePrePullJob
metadata:
  name: private
spec:
  imagePrePullTemplate:
    images:
    - registry.example.com/shop/till:v2
    imageSecrets: default/registry-login  # A change to the Secret also reaches nodes that are at work.
    labelSelector: {}                     # Every edge node.
    concurrency: 10
