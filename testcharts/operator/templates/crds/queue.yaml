apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.{{ .Release.Namespace }}.example.test
  creationTimestamp: null
spec:
  group: {{ .Release.Namespace }}.example.test
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        description: |-
          A queue of work.
          ---
          kind: only prose
