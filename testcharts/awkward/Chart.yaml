apiVersion: v2
name: awkward
description: Every way to write a call. With a length of 0 it renders the same each time.
version: 0.1.0
