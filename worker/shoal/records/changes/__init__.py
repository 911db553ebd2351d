"""Change logs: topics whose records say what happened to the rows of a table."""
