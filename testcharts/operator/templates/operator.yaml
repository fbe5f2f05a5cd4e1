apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  labels:
    app.kubernetes.io/name: repeated below
    {{- include "shared.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: &selector
      app.kubernetes.io/name: operator
  template:
    metadata:
      labels:
        <<: *selector
        app.kubernetes.io/version: {{ .Chart.AppVersion }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
        checksum/tls: {{ include (print .Template.BasePath "/webhook.yaml") . | sha256sum }}
    spec:
      tolerations: []
      containers:
        - name: operator
          image: {{ .Values.global.registry }}/{{ .Values.image }}
          env: {{- include "shared.render" (dict "value" .Values.extraEnv "context" $) | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: config, configMap: {name: operator, defaultMode: 0440}}
        - {name: tls, secret: {secretName: operator-tls}}
{{- if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: operator
spec:
  maxUnavailable: 50%
  selector:
    matchLabels: {app.kubernetes.io/name: operator}
{{- end }}
