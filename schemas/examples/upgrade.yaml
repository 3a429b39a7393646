# Upgrades a service that the nodes list as a target; see docs/tasks/targets.md. A node whose health check fails
# rolls back by itself, and once more than the tolerance have failed, no further node is changed.
apiVersion: operations.kubeedge.io/v1alpha2
kind: NodeUpgradeJob
metadata:
  name: till-v2
spec:
  target: till                           # Without it, the node's default: kubeedge if installed, else the agent.
  version: v2.0.0                        # The image's tag.
  image: registry.example.com/shop/till  # Without it, the target's own.
  labelSelector: {}                      # Every edge node.
  concurrency: 5
  failureTolerate: "0.05"
