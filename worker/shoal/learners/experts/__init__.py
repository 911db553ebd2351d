"""The experts beside the clusters. `ensemble.py` consults and teaches each; docs/methods.md says how to add one."""
