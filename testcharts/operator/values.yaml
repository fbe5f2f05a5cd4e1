global:
  registry: registry.example
image: operator:1
logLevel: info
webhookVerbs: [get]
cache:
  enabled: true
  password:
extraEnv: |
  - name: RELEASE
    value: "{{ .Release.Name }}"
extraObjects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: "{{ .Release.Name }}.extra"
    data:
      "on": "yes"
