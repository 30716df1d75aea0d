class InputError(Exception):
    """Something that a user gave is wrong. The message names it and is fit to show as it is."""
