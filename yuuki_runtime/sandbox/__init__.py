"""Contains a command: bubblewrap on Linux, Seatbelt on macOS."""
