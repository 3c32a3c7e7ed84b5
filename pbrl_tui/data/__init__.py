"""Episodes, features, steps and feedback: the data that every layer shares."""
