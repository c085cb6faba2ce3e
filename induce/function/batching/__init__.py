"""From the rows of a table to batches of padded episodes, and back."""
