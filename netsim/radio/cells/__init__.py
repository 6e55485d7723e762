"""Several cells: where they stand, which one a terminal is in, and how they interfere."""
