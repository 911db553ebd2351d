"""Free text and sparse counts: recognising them, and reading them into the weighted terms that an expert learns."""
