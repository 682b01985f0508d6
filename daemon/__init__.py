"""The long-lived process that does all the work."""
