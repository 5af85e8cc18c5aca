"""The Agent Client Protocol: an editor's requests become commands, and records become its session updates."""
