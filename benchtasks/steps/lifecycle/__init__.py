"""A command from start to end: walking the steps, and opening, resuming and closing a run."""
