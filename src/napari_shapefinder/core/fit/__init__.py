"""Local search: correlation filters, grey-level profiles and the appearance model."""
