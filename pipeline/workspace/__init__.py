"""A workspace's layout, its creation, and what tells DVC to re-run a stage."""
