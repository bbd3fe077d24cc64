"""What Nox and the command share: signals, the exit status, the screen and GitHub Actions."""
