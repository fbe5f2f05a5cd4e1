apiVersion: v2
name: shop
description: The chart of docs/start.md. It has the habits that make plain Helm restart and refuse.
version: 0.1.0
