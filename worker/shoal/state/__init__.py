"""What a partition remembers between batches, in stores that report and undo their changes."""
