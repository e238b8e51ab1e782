# The agent's service account, and what it may read in the whole cluster. It changes nothing outside the namespaces in
# which user-namespace.yaml has been applied.
apiVersion: v1
kind: Namespace
metadata:
  name: tutti
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tutti-agent
  namespace: tutti
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tutti-agent-read
rules:
  - apiGroups: [""]
    resources: [nodes, pods, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tutti-agent-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tutti-agent-read}
subjects:
  - {kind: ServiceAccount, name: tutti-agent, namespace: tutti}
---
# This is bound in each user's namespace, and never in the whole cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tutti-agent-run
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
