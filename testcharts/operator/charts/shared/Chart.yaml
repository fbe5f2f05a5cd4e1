apiVersion: v2
name: shared
version: 1.2.0
type: library
