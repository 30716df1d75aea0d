"""Pure functions of a review, the settings, cached cluster facts and the time."""
