"""Options and experiment files -> one typed request -> cases -> plan."""
