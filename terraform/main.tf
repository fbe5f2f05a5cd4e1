locals {
  carrier  = "${path.module}/chart"
  warnings = data.external.render.result.warnings

  release = {
    atomic                     = var.atomic
    cleanup_on_fail            = var.cleanup_on_fail
    create_namespace           = var.create_namespace
    description                = var.description
    disable_openapi_validation = var.disable_openapi_validation
    disable_webhooks           = var.disable_webhooks
    force_update               = var.force_update
    max_history                = var.max_history
    replace                    = var.replace
    skip_crds                  = var.skip_crds
    take_ownership             = var.take_ownership
    timeout                    = var.timeout
    upgrade_install            = var.upgrade_install
    wait                       = var.wait
    wait_for_jobs              = var.wait_for_jobs
  }
}

data "external" "render" {
  program = [var.binary_path, "terraform"]

  query = {
    inputs = sensitive(jsonencode({
      name      = var.name
      namespace = var.namespace
      carrier   = local.carrier
      source = {
        chart             = var.chart
        repository        = var.repository
        version           = var.chart_version
        username          = var.repository_username
        password          = var.repository_password
        ca_file           = var.repository_ca_file
        cert_file         = var.repository_cert_file
        key_file          = var.repository_key_file
        keyring           = var.keyring
        devel             = var.devel
        verify            = var.verify
        pass_credentials  = var.pass_credentials
        dependency_update = var.dependency_update
      }
      values = {
        values        = var.values
        set           = var.set
        set_list      = var.set_list
        set_sensitive = var.set_sensitive
      }
      postrender = var.postrender
      release    = local.release
      kubernetes = var.kubernetes
      config     = var.config
      rotate     = var.rotate
      abandon    = var.abandon
      keep_value = var.keep_value
    }))
  }
}

resource "helm_release" "this" {
  name      = var.name
  namespace = var.namespace

  # The provider loads a chart for every plan. While the render has to wait for the apply, `chart` is unknown, and it
  # loads `repository` alone. Once `chart` is known, it is a path and `repository` does not count.
  repository = local.carrier
  chart      = data.external.render.result.chart
  version    = "1.0.0"

  # A plan prints the earlier `values`, even sensitive ones, among the release's metadata. It hides these.
  values = [data.external.render.result.values]
  set_sensitive = [
    { name = "inputs", type = "string", value = data.external.render.result.inputs },
    { name = "manifest", type = "string", value = data.external.render.result.manifest },
  ]

  atomic                     = local.release.atomic
  cleanup_on_fail            = local.release.cleanup_on_fail
  create_namespace           = local.release.create_namespace
  description                = local.release.description
  disable_openapi_validation = local.release.disable_openapi_validation
  disable_webhooks           = local.release.disable_webhooks
  force_update               = local.release.force_update
  max_history                = local.release.max_history
  replace                    = local.release.replace
  skip_crds                  = local.release.skip_crds
  take_ownership             = local.release.take_ownership
  timeout                    = local.release.timeout
  upgrade_install            = local.release.upgrade_install
  wait                       = local.release.wait
  wait_for_jobs              = local.release.wait_for_jobs
}

check "becalm" {
  assert {
    condition     = local.warnings == ""
    error_message = local.warnings
  }
}
