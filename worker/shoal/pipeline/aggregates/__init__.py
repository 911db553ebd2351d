"""Gives each event the recent history of its keys, as further features."""
