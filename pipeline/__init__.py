"""Workspaces, features, data sets and saved models, for use from Python.

__init__.pyi lists the names. Each is imported on first use, so the `dsml` command starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
