"""Checks and evaluates reward rules."""
