"""Recent history by key: a table of fading sums, which updates change and a rollback restores."""
