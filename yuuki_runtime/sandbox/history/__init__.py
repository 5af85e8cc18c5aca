"""Keeps git's history from a command, which has to be able to write where it is stored."""
