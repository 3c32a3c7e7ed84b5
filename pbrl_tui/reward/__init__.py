"""Trees, learners and pair choice: arrays in, arrays out."""
