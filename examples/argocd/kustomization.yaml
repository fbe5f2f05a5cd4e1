# List this folder under `components` in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - role.yaml
  - cluster-role.yaml
configMapGenerator:
  - name: becalm-plugin
    files: [plugin.yaml, kubeconfig.yaml]
patches:
  - path: sidecar.yaml
