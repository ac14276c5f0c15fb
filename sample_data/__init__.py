"""A synthetic cohort in the layout of HCP, and example specs."""
