"""The torch modules that a `model` block describes."""
