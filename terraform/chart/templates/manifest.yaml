{{- with .Values.witness }}
{{- if ne .uid (lookup "v1" .kind .namespace .name | dig "metadata" "uid" "") }}
{{- fail "becalm rendered this release for another cluster than the provider deploys to. Nothing was changed. Give the module's input `kubernetes` the same value as the provider's, and plan again" }}
{{- end }}
{{- end }}
{{ .Values.manifest | mustFromJson }}
