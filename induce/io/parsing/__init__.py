"""From files, as people save them, to one table of cells."""
