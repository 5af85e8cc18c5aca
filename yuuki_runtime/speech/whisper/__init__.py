"""The built-in helper. All of this runs in its own process."""
