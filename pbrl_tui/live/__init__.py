"""Teaching an agent that the user's own trainer trains. Only `callback` loads torch."""
