"""Paths, field sets and diffs over JSON values."""
