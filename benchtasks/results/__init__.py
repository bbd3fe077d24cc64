"""The result model, its statistics, and every way of writing it out."""
