"""What `plan` says."""
