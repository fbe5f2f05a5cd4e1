{{/* A comment with }} and a call: {{ now }} */}}
{{- define "awkward.random" -}}
  {{ randAlphaNum (int .Values.length) }}
{{- end }}

{{ define "awkward.number" }} {{ . }}{{ . | randAlpha }} {{ end }}

{{ define "awkward.none" }}[{{ randAlpha 0 }}{{ .a.b }}]{{ end }}

{{ define "awkward.rebinds" }}{{ $ := index . 0 }}{{ include "awkward.random" $ }}{{ index . 1 }}{{ end }}

{{ define "awkward.overridden" }}{{ end }}

{{ define "awkward.nothing" -}}
  {{ .a.b | default (randAlpha 0) }} {{ toJson . }} {{ with .a }}{{ .b }}{{ else }}{{ .c }}none{{ end }} {{ len (keys .) }}
{{- end }}
