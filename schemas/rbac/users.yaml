# Roles for people and pipelines. docs/tasks/access.md says how to bind them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgejobs-viewer}
rules:
- apiGroups: [operations.kubeedge.io]
  resources: [imageprepulljobs, nodeupgradejobs, configupdatejobs]
  verbs: [get, list, watch]
- apiGroups: [edgejobs.io]
  resources: [nodeplans, edgenodes, nodesets, revocations, enrollmenttokens, enrollmentrequests]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]  # For their labels.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgejobs-ci}
rules:
- apiGroups: [operations.kubeedge.io]
  resources: [imageprepulljobs, nodeupgradejobs, configupdatejobs]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [edgejobs.io]
  resources: [nodeplans]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [edgejobs.io]
  resources: [edgenodes, nodesets, revocations]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgejobs-operator}
rules:
- apiGroups: [operations.kubeedge.io]
  resources: [imageprepulljobs, nodeupgradejobs, configupdatejobs]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [edgejobs.io]
  resources: [nodeplans, edgenodes, enrollmenttokens]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [edgejobs.io]
  resources: [enrollmentrequests]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [edgejobs.io]
  resources: [edgenodes/status]
  verbs: [patch]  # For `diagnose` and `logs`.
- apiGroups: [edgejobs.io]
  resources: [revocations]
  verbs: [get, list, watch, create]
- apiGroups: [edgejobs.io]
  resources: [nodesets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
---
# With the admission policy, whoever lacks this is kept to a team's nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgejobs-all-teams}
rules:
- apiGroups: [edgejobs.io]
  resources: [teams]
  verbs: [use]
