{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-db
stringData:
  password: {{ $password | quote }}
  url: postgres://shop:{{ $password }}@db/shop
  salted: {{ print (randAlphaNum 32) "salt" | sha1sum | quote }}
{{- if .Values.extra }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-extra
stringData:
  token: {{ randAlphaNum 24 | quote }}
{{- end }}
