apiVersion: v2
name: handover
description: Every kind of value that the first release of becalm held
version: 0.1.0
