apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: web
          image: example.test/web:1
          ports: [{containerPort: 80}]
          resources: {requests: {cpu: 0.5}}
          envFrom:
            - secretRef: {name: {{ .Release.Name }}-db}
            - configMapRef: {name: {{ .Release.Name }}-settings}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: example.test/migrate:{{ .Values.schema }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}-db}}]
