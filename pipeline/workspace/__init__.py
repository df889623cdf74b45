"""A workspace's paths, its template, and what tells DVC to re-run a stage."""
