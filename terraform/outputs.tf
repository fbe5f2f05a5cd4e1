output "name" {
  description = "The name of the release."
  value       = helm_release.this.name
}

output "namespace" {
  description = "Its namespace."
  value       = helm_release.this.namespace
}

output "status" {
  description = "Its status."
  value       = helm_release.this.status
}

output "revision" {
  description = "Its latest revision."
  value       = helm_release.this.metadata.revision
}
