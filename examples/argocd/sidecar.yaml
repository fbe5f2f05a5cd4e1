apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: becalm
          # Built from the Dockerfile here. Give its real name under `images` in your kustomization.
          image: becalm-argocd
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - {name: HOME, value: /tmp}
            - {name: KUBECONFIG, value: /home/argocd/cmp-server/config/kubeconfig.yaml}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: becalm-config, mountPath: /home/argocd/cmp-server/config, readOnly: true}
            - {name: becalm-token, mountPath: /var/run/becalm, readOnly: true}
            - {name: becalm-tmp, mountPath: /tmp}
      volumes:
        - name: becalm-config
          configMap: {name: becalm-plugin}
        # The repo server mounts no token. This one is for the sidecar alone.
        - name: becalm-token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
        - name: becalm-tmp
          emptyDir: {}
