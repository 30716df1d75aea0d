"""The work of each command. webhook/cli/main.py declares their flags."""
