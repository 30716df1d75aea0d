"""The optional archive: every cluster's history in one PostgreSQL database."""
