"""A fit once it is made: how it is stored, and how other verbs use it."""
