"""The release of benchtasks."""

__version__ = "0.1.0"
