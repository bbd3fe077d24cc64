"""The HTML report. Python prepares its numbers; the scripts in `assets` draw them."""
