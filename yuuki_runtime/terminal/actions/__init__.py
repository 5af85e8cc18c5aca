"""What the palette and the shortcuts do. `table.py` lists them."""
