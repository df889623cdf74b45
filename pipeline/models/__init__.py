"""The method registry, fitting and storage."""
