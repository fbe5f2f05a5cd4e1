apiVersion: v2
name: synced
version: 0.1.0
kubeVersion: ">=1.30.0-0"
