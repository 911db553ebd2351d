"""The supervised clusters, which both presets share."""
