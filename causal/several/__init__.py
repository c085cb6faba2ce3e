"""Several candidate causes of one effect."""
