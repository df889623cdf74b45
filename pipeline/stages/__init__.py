"""The DVC stages: each reads params, calls the library and writes. None imports another."""
