apiVersion: v1
kind: Secret
metadata:
  name: db
data:
  PASSWORD: {{ randAlphaNum (int .Values.passwordLength) | b64enc | quote }}
