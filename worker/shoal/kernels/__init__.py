"""What any compiled code may use."""
