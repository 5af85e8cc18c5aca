"""From records to styled lines of a given width. Nothing here does I/O or knows Textual."""
