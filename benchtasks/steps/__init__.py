"""The task graph: one table, and one module per step."""
