apiVersion: v1
kind: ConfigMap
metadata:
  name: operator
  labels: {{- include "shared.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- mergeOverwrite (fromYaml "log: {format: json}") (dict "log" (dict "level" .Values.logLevel)) | toYaml | nindent 4 }}
  {{- (.Files.Glob "dashboards/*").AsConfig | nindent 2 }}
{{- range .Values.extraObjects }}
---
{{ include "shared.render" (dict "value" . "context" $) }}
{{- end }}
