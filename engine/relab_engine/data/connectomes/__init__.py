"""Connectomes from any supported layout, as one vector of edges for each subject."""
