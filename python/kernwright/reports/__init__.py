"""The type of each command's report, a module each."""
