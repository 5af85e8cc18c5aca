"""A desktop shell around the web UI."""
