"""Landmark file formats, one module each. `io.labels` chooses among them."""
