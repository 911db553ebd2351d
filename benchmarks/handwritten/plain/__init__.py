"""The plain forms. Each module's `swap_in` puts one in the place of the hand-written code, in this process."""

import sys


def replace(module, name, plain):
    """Also where it was imported already. Fails if the name is gone, so that no piece races against itself."""
    written = getattr(module, name)
    for loaded, importer in list(sys.modules.items()):
        if loaded.startswith("shoal.") and vars(importer).get(name) is written:
            setattr(importer, name, plain)
