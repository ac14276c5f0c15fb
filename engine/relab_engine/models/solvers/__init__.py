"""Numerical routines under the models."""
