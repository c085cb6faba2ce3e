"""What every workload shares: its declaration, its timing, and the report of the results."""
