# It grants nothing until a RoleBinding names it. In each namespace where one does, every chart that the plugin renders
# can read every Secret, whichever Application it belongs to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: becalm-reader
rules:
  # `list` finds objects with a generated or versioned name when an application is taken over.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets, daemonsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
