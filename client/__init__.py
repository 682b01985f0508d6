"""Short-lived processes: the shim, the commands and setup. Knows no feature."""
