"""The index of live drift across all kinds, and the condition that it puts on Applications."""
