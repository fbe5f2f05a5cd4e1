image: busybox:1.37
logLevel: info
# The version of the database schema that the Job migrates to.
schema: 1
