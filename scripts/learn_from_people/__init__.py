"""Learns `gp_people` and `support_people`, through the public API alone."""
