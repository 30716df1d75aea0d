"""The data that driftstamp reads and stores."""
