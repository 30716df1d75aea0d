"""A real control plane, Argo CD and driftstamp on loopback, for the demo, the tests and the load tests."""
