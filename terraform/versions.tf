terraform {
  required_version = ">= 1.5"

  required_providers {
    helm = {
      source  = "registry.terraform.io/hashicorp/helm"
      version = "~> 3.1"
    }
    external = {
      source  = "registry.terraform.io/hashicorp/external"
      version = "~> 2.3"
    }
  }
}
