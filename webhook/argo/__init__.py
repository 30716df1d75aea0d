"""Argo CD's own rules: what it tracks, ignores and has applied."""
