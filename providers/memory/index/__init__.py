"""What a search keeps in memory of the projects in use, and finding candidates with it."""
