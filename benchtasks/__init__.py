"""Benchmark ML models on phones and boards, and know how far to trust the number."""

__version__ = "0.1.0"
