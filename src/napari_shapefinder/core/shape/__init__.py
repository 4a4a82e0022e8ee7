"""Alignment, the shape model and the limits on its modes."""
