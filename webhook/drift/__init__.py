"""Step 2, what changed: the drift that an object has after a write."""
