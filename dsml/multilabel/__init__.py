"""General multi-label learners, made to pick one label from each set."""
