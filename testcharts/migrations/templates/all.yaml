apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: {{ randAlphaNum 16 | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  LEVEL: {{ .Values.level }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ tpl .Values.name . }}
  labels: {step: {{ .Values.step }} }
  annotations: {{ toJson .Values.annotations }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {helm.sh/chart: migrations-{{ .Chart.Version }} }
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: {{ .Values.schema }}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: outside, optional: true}
          args:
            - |
              migrate --batch 1000000
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations: {{ tpl .Values.podAnnotations . }}
    spec:
      {{- range $field, $value := .Values.pod }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      containers:
        - name: web
          image: {{ .Values.image }}
          args: {{ toJson .Values.args }}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: db}
            - secretRef: {name: outside, optional: true}
