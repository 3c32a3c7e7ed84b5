"""Agents that learn from a reward, on Stable-Baselines3."""
