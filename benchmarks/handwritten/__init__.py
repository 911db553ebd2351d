"""What each piece of hand-written code gains over a library or a plain form."""
