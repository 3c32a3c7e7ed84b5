"""The person, and simulated teachers and coaches."""
