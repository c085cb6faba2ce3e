"""Table 1 and Figure 1 of Griffiths, Lucas, Williams & Kalish (2008)."""
