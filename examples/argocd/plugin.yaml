# The file that argocd-cmp-server reads. It is no Kubernetes object. With no `discover`, an Application gets this plugin
# only by its name.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: becalm
spec:
  generate:
    command: [becalm, argocd]
  parameters:
    static:
      - name: release-name
        title: Release name
        tooltip: The default is the application's name.
      - name: values-files
        title: Values files
        tooltip: From the chart's folder, or with a leading slash from the repository's root.
        collectionType: array
      - name: values
        title: Values
        tooltip: YAML, which overrides the files.
      - name: helm-parameters
        title: Parameters
        tooltip: As with --set.
        collectionType: map
      - name: helm-string-parameters
        title: String parameters
        tooltip: As with --set-string.
        collectionType: map
      - name: skip-crds
        title: Leave out the chart's crds folder
        string: "false"
      - name: kube-context
        title: Destination cluster
        tooltip: A context in the sidecar's kubeconfig. The default is Argo CD's own cluster.
      - name: live
        title: Keep generated values from the cluster
        string: "true"
      - name: rotate
        title: Generate anew
        tooltip: KIND/NAME or KIND/NAME:KEY. Each entry acts once.
        collectionType: array
      - name: abandon
        title: May be left behind
        tooltip: What a refusal names after --abandon.
        collectionType: array
      - name: keep-value
        title: Keep the deployed value
        tooltip: What a refusal names after --keep-value.
        collectionType: array
