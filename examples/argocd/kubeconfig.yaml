# The clusters that the sidecar reads. Add a context for each other destination, and name it in the Application's
# `kube-context`. This file goes into a ConfigMap, so give it tokens as files only.
apiVersion: v1
kind: Config
current-context: in-cluster
contexts:
  - name: in-cluster
    context: {cluster: in-cluster, user: repo-server}
clusters:
  - name: in-cluster
    cluster:
      server: https://kubernetes.default.svc
      certificate-authority: /var/run/becalm/ca.crt
users:
  - name: repo-server
    user:
      tokenFile: /var/run/becalm/token
