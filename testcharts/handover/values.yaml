level: info
podAnnotations: {}
