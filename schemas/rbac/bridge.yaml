# All that the bridge may do. It cannot create a plan or a token, or change a node's key.
apiVersion: v1
kind: Namespace
metadata: {name: edgejobs}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: edgejobs-bridge, namespace: edgejobs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgejobs-bridge}
rules:
- apiGroups: [operations.kubeedge.io]
  resources: [imageprepulljobs, nodeupgradejobs, configupdatejobs]
  verbs: [get, list, watch, create, patch, delete]  # For plans, our annotation, KubeEdge's finalizer and the time to live.
- apiGroups: [operations.kubeedge.io]
  resources: [imageprepulljobs/status, nodeupgradejobs/status, configupdatejobs/status]
  verbs: [update]
- apiGroups: [edgejobs.io]
  resources: [revocations, enrollmenttokens]
  verbs: [list, watch]
- apiGroups: [edgejobs.io]
  resources: [edgenodes]
  verbs: [list, watch, create]  # For tokens that approve by themselves.
- apiGroups: [edgejobs.io]
  resources: [enrollmentrequests]
  verbs: [list, watch, create, delete]
- apiGroups: [edgejobs.io]
  resources: [teams]
  verbs: [use]  # For the admission policy.
- apiGroups: [edgejobs.io]
  resources: [nodeplans]
  verbs: [list, watch, patch]  # For our annotation.
- apiGroups: [edgejobs.io]
  resources: [nodeplans/status]
  verbs: [update]
- apiGroups: [edgejobs.io]
  resources: [nodesets]
  verbs: [get, list, watch, create, delete]
- apiGroups: [edgejobs.io]
  resources: [edgenodes/status, enrollmenttokens/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - imageprepulljobs.operations.kubeedge.io
  - nodeupgradejobs.operations.kubeedge.io
  - configupdatejobs.operations.kubeedge.io
  - edgenodes.edgejobs.io
  - revocations.edgejobs.io
  - nodesets.edgejobs.io
  - nodeplans.edgejobs.io
  - enrollmenttokens.edgejobs.io
  - enrollmentrequests.edgejobs.io
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: edgejobs-bridge}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edgejobs-bridge}
subjects: [{kind: ServiceAccount, name: edgejobs-bridge, namespace: edgejobs}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: edgejobs-bridge-lease, namespace: edgejobs}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edgejobs-bridge-lease, namespace: edgejobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: edgejobs-bridge-lease}
subjects: [{kind: ServiceAccount, name: edgejobs-bridge, namespace: edgejobs}]
---
# Events about cluster-scoped objects live in "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: edgejobs-bridge-events, namespace: default}
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edgejobs-bridge-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: edgejobs-bridge-events}
subjects: [{kind: ServiceAccount, name: edgejobs-bridge, namespace: edgejobs}]
---
# Grants nothing by itself. Bind it in each of the bridge's --secret-namespaces:
#   kubectl create rolebinding edgejobs-bridge-secrets --namespace default \
#     --clusterrole edgejobs-bridge-secrets --serviceaccount edgejobs:edgejobs-bridge
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgejobs-bridge-secrets}
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [list, watch]
