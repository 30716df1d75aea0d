"""Step 3, the fate of each change: handed over to Argo CD, or held for a reason."""
