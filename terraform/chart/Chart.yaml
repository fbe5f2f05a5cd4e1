apiVersion: v2
name: becalm
description: Prints a manifest that becalm has rendered.
# main.tf states this version too.
version: 1.0.0
