"""The schema of params.yaml, and reading and editing that file."""
