{{- define "shared.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "shared.render" -}}
{{ tpl (ternary .value (toYaml .value) (kindIs "string" .value)) .context }}
{{- end }}

{{/* The given password, or else the one in the cluster, or else a new one. */}}
{{- define "shared.password" -}}
{{- $live := dig "data" "password" "" (lookup "v1" "Secret" .context.Release.Namespace .secret) | b64dec }}
{{- coalesce .given $live (randAlphaNum 16) }}
{{- end }}
