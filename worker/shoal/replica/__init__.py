"""The model as a reader of the lessons log."""
