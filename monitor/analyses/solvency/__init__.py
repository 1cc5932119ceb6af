"""Solvency: what a scenario would cost, and which banks it would take below a minimum."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
