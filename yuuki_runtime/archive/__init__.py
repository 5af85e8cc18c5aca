"""Whole sessions: copied, written out and read back."""
