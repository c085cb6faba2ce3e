"""Published designs and data, by name."""
