"""From files to a checked table, and from a table or a plot to a file."""
