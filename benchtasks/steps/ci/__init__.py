"""Planning a workflow's jobs."""
