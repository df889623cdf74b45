"""The method registry, fitting, and a saved model at work."""
