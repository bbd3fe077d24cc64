"""How much time benchtasks itself takes. `nox -s speed` runs these; docs/speed.md has figures."""
