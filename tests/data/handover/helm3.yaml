---
# Source: handover/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: "f9CnvF5yuFzvtUpVtbIE"
  url: postgres://shop:f9CnvF5yuFzvtUpVtbIE@db/shop
  token: "8926ffde620060f0dcf8a47adc4436914ffd2edae317a0190585583ed1d40369"
  salted: "efaa3a182847d343aa8e9accf0edf3480df68f4a"
  htpasswd: "admin:$2a$10$ohIMbQGern3O./nfbjnyFu/80031FO4cSfg33FhFGdailaJ3AKeIy"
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
  annotations:
    becalm/checksums: "{\"checksum/secret\":\"moving\"}"
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        becalm/config-hash: "a7dac6cc2412b925"
        checksum/secret: e3923dbe9625c953e4811419ff213dda166ca95dcbb7cad7eff55fba97cd7042
        timestamp: "b0709c21c057dbf8"
    spec:
      containers:
        - name: web
          image: example.test/web:1
          args:
            - --started=2026-12-26T12:01:00
            - --revision=1
          envFrom: [{secretRef: {name: db}}]
---
# Source: handover/templates/workloads.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    becalm/checksums: "{\"checksum/config\":\"8fb89036645cf633ef9bb9233ac8271d0a48c17d974ddd15ec35ace55a65eee0\"}"
  name: agent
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
  annotations:
    becalm/generation: "f457cf209fd1b3c8"
    becalm/name: "migrate-1"
  name: "migrate-1-f457cf209f"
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

