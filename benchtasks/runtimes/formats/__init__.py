"""Readers of the model and tensor files that belong to no one runtime."""
