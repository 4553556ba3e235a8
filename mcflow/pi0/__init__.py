"""Estimators of the share of true nulls, and the theory that they are measured against."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
