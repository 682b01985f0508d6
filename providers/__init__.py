"""The outside world, given its settings as arguments."""
