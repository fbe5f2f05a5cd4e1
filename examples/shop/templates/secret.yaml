apiVersion: v1
kind: Secret
metadata:
  name: db
data:
  PASSWORD: {{ randAlphaNum 16 | b64enc | quote }}
