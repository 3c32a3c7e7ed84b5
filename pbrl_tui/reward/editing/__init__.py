"""What a person's edits of learnt rules mean."""
