"""The cases of every_kernel.py. Each module has a `cases` that yields functions with their arguments."""
