"""Readers, the join, the cohort and the simulator."""
