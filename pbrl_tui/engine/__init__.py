"""Makes runs and carries them out: the teach, coach, train, fit and collect loops."""
