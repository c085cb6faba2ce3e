"""What the engines share, and the simplest of them: the best single setting."""
