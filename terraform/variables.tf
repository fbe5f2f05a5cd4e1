variable "name" {
  description = "The name of the release."
  type        = string
  nullable    = false
}

variable "namespace" {
  description = "The namespace of the release."
  type        = string
  default     = "default"
  nullable    = false
}

variable "kubernetes" {
  description = "The same as the provider's attribute `kubernetes`. Without it, becalm reads the cluster that Helm would."
  type = object({
    host                     = optional(string)
    username                 = optional(string)
    password                 = optional(string)
    token                    = optional(string)
    insecure                 = optional(bool)
    tls_server_name          = optional(string)
    client_certificate       = optional(string)
    client_key               = optional(string)
    cluster_ca_certificate   = optional(string)
    config_path              = optional(string)
    config_paths             = optional(list(string))
    config_context           = optional(string)
    config_context_auth_info = optional(string)
    config_context_cluster   = optional(string)
    proxy_url                = optional(string)
    exec = optional(object({
      api_version = string
      command     = string
      args        = optional(list(string))
      env         = optional(map(string))
    }))
  })
  default   = null
  sensitive = true
}

# The chart

variable "chart" {
  description = "A path, a URL, or a name in the repository."
  type        = string
  nullable    = false
}

variable "chart_version" {
  description = "helm_release's `version`, which no module may call so."
  type        = string
  default     = null
}

variable "repository" {
  description = "The URL of a chart repository or an OCI registry."
  type        = string
  default     = null
}

variable "repository_username" {
  description = "The user for the repository."
  type        = string
  default     = null
}

variable "repository_password" {
  description = "The password for the repository."
  type        = string
  default     = null
  sensitive   = true
}

variable "repository_ca_file" {
  description = "A file with the authority of the repository."
  type        = string
  default     = null
}

variable "repository_cert_file" {
  description = "A file with the client certificate for the repository."
  type        = string
  default     = null
}

variable "repository_key_file" {
  description = "A file with the key of that certificate."
  type        = string
  default     = null
}

variable "pass_credentials" {
  description = "Send the login to every domain."
  type        = bool
  default     = false
  nullable    = false
}

variable "devel" {
  description = "Take development versions too."
  type        = bool
  default     = false
  nullable    = false
}

variable "verify" {
  description = "Check the chart's signature."
  type        = bool
  default     = false
  nullable    = false
}

variable "keyring" {
  description = "The public keys to check it with."
  type        = string
  default     = null
}

variable "dependency_update" {
  description = "Fetch the dependencies that the chart lacks."
  type        = bool
  default     = false
  nullable    = false
}

# Its values

variable "values" {
  description = "YAML documents. A later one wins."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "set" {
  description = "Single values."
  type        = list(object({ name = string, value = optional(string), type = optional(string, "auto") }))
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for setting in var.set : contains(["auto", "string", "literal"], setting.type)])
    error_message = "A type is auto, string or literal."
  }
}

variable "set_list" {
  description = "Lists."
  type        = list(object({ name = string, value = list(string) }))
  default     = []
  nullable    = false
}

variable "set_sensitive" {
  description = "Single values that are secret."
  type        = list(object({ name = string, value = optional(string), type = optional(string, "auto") }))
  default     = []
  nullable    = false
  sensitive   = true

  validation {
    condition     = alltrue([for setting in var.set_sensitive : contains(["auto", "string", "literal"], setting.type)])
    error_message = "A type is auto, string or literal."
  }
}

variable "postrender" {
  description = "A post-renderer, which runs before becalm."
  type        = object({ binary_path = string, args = optional(list(string), []) })
  default     = null
}

# becalm

variable "binary_path" {
  description = "The program."
  type        = string
  default     = "becalm"
  nullable    = false
}

variable "config" {
  description = "The settings file. The default is becalm.yaml in the working directory, if there is one."
  type        = string
  default     = null
}

variable "rotate" {
  description = "KIND/NAME[:KEY] of values to generate anew. Each entry acts once."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "abandon" {
  description = "KIND/NAME[:KEY] of values and claims that may be left behind."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "keep_value" {
  description = "KIND/NAME:KEY of values to keep although the chart's call has changed."
  type        = list(string)
  default     = []
  nullable    = false
}

# Passed on to helm_release

variable "description" {
  description = "A description of the revision."
  type        = string
  default     = null
}

variable "atomic" {
  description = "Roll an upgrade back, or uninstall, if it fails."
  type        = bool
  default     = false
  nullable    = false
}

variable "cleanup_on_fail" {
  description = "Delete the objects that a failed upgrade has created."
  type        = bool
  default     = false
  nullable    = false
}

variable "create_namespace" {
  description = "Create the namespace if it is missing."
  type        = bool
  default     = false
  nullable    = false
}

variable "disable_openapi_validation" {
  description = "Do not validate the manifest against the cluster's schemas."
  type        = bool
  default     = false
  nullable    = false
}

variable "disable_webhooks" {
  description = "Run no hooks."
  type        = bool
  default     = false
  nullable    = false
}

variable "force_update" {
  description = "Replace objects instead of patching them."
  type        = bool
  default     = false
  nullable    = false
}

variable "max_history" {
  description = "How many revisions Helm keeps. 0 keeps all."
  type        = number
  default     = 0
  nullable    = false
}

variable "replace" {
  description = "Reuse the name of a release that was uninstalled and is still in the history."
  type        = bool
  default     = false
  nullable    = false
}

variable "skip_crds" {
  description = "Leave out the chart's crds/."
  type        = bool
  default     = false
  nullable    = false
}

variable "take_ownership" {
  description = "Take over objects that exist and are not of this release."
  type        = bool
  default     = false
  nullable    = false
}

variable "timeout" {
  description = "Seconds to wait for each step."
  type        = number
  default     = 300
  nullable    = false
}

variable "upgrade_install" {
  description = "Upgrade a release that exists and is not in the state."
  type        = bool
  default     = false
  nullable    = false
}

variable "wait" {
  description = "Wait until the workloads are ready."
  type        = bool
  default     = true
  nullable    = false
}

variable "wait_for_jobs" {
  description = "Wait until the Jobs have completed, too."
  type        = bool
  default     = false
  nullable    = false
}
