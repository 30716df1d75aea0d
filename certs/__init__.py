"""A self-made CA and serving certificate for an admission webhook."""
