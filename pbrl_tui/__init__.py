"""Teach a reinforcement-learning agent from your terminal."""
