"""The Textual interface. It shows a run folder and records what the person does; it never trains or fits."""
