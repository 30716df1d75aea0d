"""Benchmarks and the fault run. All of it stays on loopback, bounded in count and time."""
