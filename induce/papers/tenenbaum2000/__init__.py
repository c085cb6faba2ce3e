"""The figures of Tenenbaum & Griffiths (2000)."""
