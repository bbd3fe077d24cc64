"""The host's disposable cache: digests, records and locks."""
