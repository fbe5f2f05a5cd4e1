# A licence header is a document of its own.
---
apiVersion: v1
kind: List
items:
{{- range list "leader-election" "Dynamic_Serving" "odd name?#&+=é" }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: {{ printf "%s:%s" $.Release.Name . | quote }}
    rules:
      - {apiGroups: [""], resources: [configmaps], verbs: {{ toJson $.Values.webhookVerbs }}}
{{- end }}
---
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:{{ .Release.Namespace }}:reader
  # The server drops this.
  namespace: {{ .Release.Namespace }}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {aggregate-to: {{ .Release.Namespace }}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Namespace }}:auth-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: default, namespace: {{ .Release.Namespace }}}]
