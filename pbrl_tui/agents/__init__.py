"""Agents that learn from rules, and agents that learn from cues."""
