"""Getting an edit into Git: as a patch, or into the source in a local clone."""
