# The objects without a namespace that hold a generated certificate. None of them holds a key.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: becalm-cluster-reader
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: becalm-cluster-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: becalm-cluster-reader}
subjects:
  - {kind: ServiceAccount, name: argocd-repo-server, namespace: argocd}
