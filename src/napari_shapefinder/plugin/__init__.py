"""Shapefinder in napari. Each widget's button is one of these calls; see docs/scripting.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
