# Lets the agent run parts in one namespace: kubectl apply --namespace NAMESPACE -f user-namespace.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tutti-agent-run
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tutti-agent-run}
subjects:
  - {kind: ServiceAccount, name: tutti-agent, namespace: tutti}
