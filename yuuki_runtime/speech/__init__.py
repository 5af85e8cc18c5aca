"""Speech to text, by a helper program. The built-in one runs Whisper."""
