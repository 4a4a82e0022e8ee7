"""The image pyramid, patch sampling and gradient channels."""
