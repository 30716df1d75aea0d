"""Step 5, the reply: runs the earlier steps for a review, and words the answer."""
