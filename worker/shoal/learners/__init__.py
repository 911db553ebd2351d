"""The learners. They use numpy and numba only, and do no I/O."""
