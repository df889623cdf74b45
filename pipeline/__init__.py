"""Workspaces, features, data sets and saved models, for use from Python.

__init__.pyi lists the names. Each is imported on first use, so the `dsml` command starts quickly.
"""

import os

import lazy_loader

# ONNX Runtime reads this as it is imported. Otherwise it collects usage statistics for its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
