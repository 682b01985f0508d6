"""The user's standing instructions: found in their turns, told of, and given to sessions."""
