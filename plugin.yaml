# Helm 3's format, which Helm 4 reads too.
name: becalm
version: 0.2.0
usage: upgrade a release so that only what you changed changes
description: becalm as a Helm command. `helm becalm help` lists what it does.
platformCommand:
  - command: ${HELM_PLUGIN_DIR}/bin/becalm
platformHooks:
  install:
    - command: ${HELM_PLUGIN_DIR}/scripts/plugin-hook
  update:
    - command: ${HELM_PLUGIN_DIR}/scripts/plugin-hook
