"""Reading a YAML file that a user wrote, with errors that say where it is wrong."""
