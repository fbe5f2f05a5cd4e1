apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: Secret
metadata:
  name: login
data:
  password: bm90LWEtcmVhbC1vbmU=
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
    spec:
      containers:
        - name: main
          image: shop:1
          envFrom:
            - configMapRef: {name: settings}
      volumes:
        - name: login
          secret: {secretName: login, defaultMode: 0400}
