"""The stored formats: one codec and one version for each kind."""
