"""What the user-facing commands do; `pipeline.cli` only parses their arguments."""
