"""Turns a script into a plan of steps."""
