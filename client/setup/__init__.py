"""Installing and uninstalling: compute a plan, then print or apply it."""
