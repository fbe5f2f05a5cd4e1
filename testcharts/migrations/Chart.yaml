apiVersion: v2
name: migrations
description: A migration, as a Job or as a hook, beside the Deployment that needs it.
version: 0.1.0
