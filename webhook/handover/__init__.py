"""Step 4, the patch: the record, the marker, and the hand-over in managedFields and last-applied."""
