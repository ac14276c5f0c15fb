"""Splits, confounds, shuffles, metrics and significance."""
