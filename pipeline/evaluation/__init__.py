"""Folds, audit, cross-validation and the paper's studies."""
