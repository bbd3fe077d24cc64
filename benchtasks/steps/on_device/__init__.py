"""What the steps that work on a device share: its lease, files, readiness and processes."""
