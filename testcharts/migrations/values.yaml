image: app:1
schema: migrate:1
level: info
# Of the Job.
name: migrate
annotations: {}
# A label on the Job itself, which is no reason to run it. It tells which deploy did.
step: first
# Of the Deployment's pods.
podAnnotations: "{}"
pod: {}
args: []
