{{- $length := int .Values.length -}}
apiVersion: v1
kind: ConfigMap
{{- define "awkward.overridden" -}} inline {{ randAlpha 0 }} {{- end }}
metadata:
  name: awkward
data:
  piped: {{ $length | randAlphaNum | quote }}
  nested: {{ printf "%s)|}}%s" (default (randAlpha (int (add $length 0))) "") `{{ now }}` | quote }}
  number: {{ include "awkward.number" $length | quote }}
  template: "{{ template "awkward.number" $length }}{{ template "awkward.none" }}"
  block: "{{ block "awkward.block" . -}} ( {{- randAlpha (int .Values.length) }}) {{- end }}"
  rebinds: {{ list $ "second" | include "awkward.rebinds" | quote }}
  overridden: {{ include "awkward.overridden" . | quote }}
  computed: {{ include (print "awkward." "random") . | quote }}
  partial: {{ include (print .Template.BasePath "/_partial.txt") . | quote }}
  tpl: {{ tpl .Values.text . | quote }}
  plain: {{ list (tpl "" .) (tpl " \n" .) (tpl "a <no value> }} {\r\n" .) | toJson | quote }}
  file: {{ tpl (.Files.Get "files/text") . | quote }}
  files: {{ range $name, $_ := .Files.Glob "**" }}{{ $name }} {{ end }}
  loop: "{{ range $index, $letter := list "a" "b" -}}
      {{ if eq $index 5 }}{{ break }}{{ else if randAlpha $length }}{{ randAlpha $length }}{{ end }}{{ $letter }}
    {{- else }}none{{ end }}"
  types: {{ list (randInt 4 5) (values .Values.one) (keys .Values.one) | toJson | quote }}
  kinds: {{ list (typeOf (randInt 4 5)) (typeOf now) (typeOf (keys .Values.one)) (typeOf $.Release.Revision) | quote }}
  time: {{ and (gt now.Unix 0) (eq (len (now.UTC.Format "2006")) 4) (eq (len (date "06" "")) 2) | quote }}
  date: {{ toDate "2006-01-02" "2031-05-17" | date "Jan 2006" | quote }}
  glued: "{{ with.Values.one }}{{ if($length) }}{{ randAlpha $length }}{{ end }}{{ end }}{{ if.Release.Revision }}!{{ end }}"
  fields: {{ .Values.log.Format }} {{ .Values.Revision }}
  release: {{ omit .Release "Revision" "IsInstall" "IsUpgrade" | toJson | quote }}
  nothing: {{ include "awkward.nothing" .Values.unset | quote }}
  no-keys: {{ .Values.unset | keys | toJson | quote }}
  defining: {{ tpl `a {{- define "inner" -}} {{ randAlpha . }} {{- end }} {{ include "inner" (int .Values.length) }}` . | quote }}
  context: {{ keys . | sortAlpha | join " " }}
