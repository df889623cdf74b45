"""Tests build their own small files; only `real_data` needs anything from outside."""
