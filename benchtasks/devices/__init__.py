"""Transports, and on top of them the probe, the store, the lease and conditions."""
