image: busybox:1.37
logLevel: info
passwordLength: 16
# The version of the database schema that the Job migrates to.
schema: 1
