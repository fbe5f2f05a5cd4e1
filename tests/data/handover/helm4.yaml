---
# Source: handover/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: "PjGUDhB4M5mlWhIxUTMi"
  url: postgres://shop:PjGUDhB4M5mlWhIxUTMi@db/shop
  token: "2b958dbefa960f8a5117954c58e88c8317c18b9c4485b38273743264b8dd5134"
  salted: "051f4275caa6b337b05cdf3008dd484c8cfa8b69"
  htpasswd: "admin:$2a$10$aoombXA.JbzQzoPTM4J/v.Y2WJ2tsSnjSNLJrKNet9lY9Gnx8vs3K"

---
# Source: handover/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels:
    helm.sh/chart: handover-0.2.0
data:
  level: info

---
# Source: handover/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    becalm/checksums: "{\"checksum/secret\":\"moving\"}"
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        becalm/config-hash: "9377aa23d6206f0d"
        checksum/secret: 9a6497d34752ff305b92cd179c3bada96f98f171efc502c9c7cdb928ddf0dae9
        timestamp: "acab98478632e363"
    spec:
      containers:
      - name: web
        image: example.test/web:1
        args:
        - --started=2026-12-26T12:01:32
        - --revision=1
        envFrom: [{secretRef: {name: db}}]
---
# Source: handover/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  annotations:
    becalm/checksums: "{\"checksum/config\":\"8fb89036645cf633ef9bb9233ac8271d0a48c17d974ddd15ec35ace55a65eee0\"}"
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        becalm/config-hash: "e08848c793d65e5a"
        checksum/config: e63740328cbb3a08e36f14a181a4c77c54f267eaec5ab3505ecc973e48f55058
        rollme: "18cc3f9f6cfce8bc"
    spec:
      containers:
      - name: agent
        image: example.test/agent:1
        envFrom: [{configMapRef: {name: settings}}]
---
# Source: handover/templates/workloads.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: "migrate-1-f457cf209f"
  annotations:
    becalm/generation: "f457cf209fd1b3c8"
    becalm/name: "migrate-1"
spec:
  manualSelector: true
  selector:
    matchLabels:
      batch.kubernetes.io/job-name: "migrate-1-f457cf209f"
  template:
    metadata:
      labels:
        batch.kubernetes.io/job-name: "migrate-1-f457cf209f"
        job-name: "migrate-1-f457cf209f"
    spec:
      restartPolicy: Never
      containers:
      - name: migrate
        image: example.test/migrate:1


