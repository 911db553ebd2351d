"""The classifier: supervised clusters and other experts, blended."""
