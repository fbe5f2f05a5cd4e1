# The habits of large public charts, in one place. Whatever is not namespaced has the namespace in its name.
apiVersion: v2
name: operator
version: 1.0.0+build.7
appVersion: v1.0
kubeVersion: ">= 1.22.0-0"
dependencies:
  - {name: shared, version: 1.x.x}
  - {name: store, version: 1.0.0, alias: cache, condition: cache.enabled}
