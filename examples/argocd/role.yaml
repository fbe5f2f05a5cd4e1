# It grants nothing until a RoleBinding names it, so never put it in a ClusterRoleBinding. Only becalm reads with it:
# a chart cannot, and gets back nothing but its own Application's values.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: becalm-reader
rules:
  # `list` finds objects with a generated or versioned name when an application is taken over.
  - apiGroups: [""]
    resources: [secrets, configmaps, pods]
    verbs: [get, list]
  # To tell whether a volume would be left behind.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
