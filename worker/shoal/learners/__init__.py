"""The learners. They do no I/O."""
