"""What exists only for the sake of the scripts that benchtasks replaces."""
