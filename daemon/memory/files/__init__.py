"""A memory's files: their names, and whether they have changed or moved since."""
