{{- $ca := genCA "operator-ca" 365 }}
{{- $certificate := genSignedCert "operator" nil (list "operator") 365 $ca -}}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: operator-tls
data:
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  htpasswd: {{ htpasswd "admin" "example" | b64enc }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Namespace }}
webhooks:
  - name: queues.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    rules:
      - apiGroups: [{{ .Release.Namespace }}.example.test]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [queues]
    clientConfig:
      caBundle: {{ b64enc $ca.Cert }}
      service: {name: operator, namespace: {{ .Release.Namespace }}}
