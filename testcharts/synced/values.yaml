level: info
schema: 1
note: ""
# Adds a Secret that was not there before.
extra: false
