"""What Terraform or Heat manages, as a stack file that adopts it."""
