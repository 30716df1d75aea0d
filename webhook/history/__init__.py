"""Step 6, after the reply: confirms a write, stores it and announces it."""
