# Put the static program from a release archive beside this file, then:
#   docker build --build-arg ARGOCD_VERSION=v3.2.0 --tag registry.example.com/becalm-argocd:1 .
# Argo CD's own image has the Helm that has rendered your applications so far.
ARG ARGOCD_VERSION
FROM quay.io/argoproj/argocd:${ARGOCD_VERSION}
COPY becalm /usr/local/bin/becalm
