apiVersion: v1
kind: Secret
metadata:
  name: {{ .Chart.Name }}
  namespace: {{ .Release.Namespace | quote }}
data:
  password: {{ include "shared.password" (dict "secret" .Chart.Name "given" .Values.password "context" $) | b64enc }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Chart.Name }}
  annotations:
spec:
  serviceName: {{ .Chart.Name }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .Chart.Name }}}
  template:
    metadata:
      labels: {{- include "shared.labels" . | nindent 8 }}
    spec:
      affinity:
        podAffinity:

        nodeAffinity:
      containers:
        - name: store
          image: {{ .Values.global.registry }}/store:1
          envFrom: [{secretRef: {name: {{ .Chart.Name }}}}]
          resources: {limits: {cpu: 0.5, memory: 1024Mi}}
