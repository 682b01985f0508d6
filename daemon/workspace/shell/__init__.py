"""Working out what a command line would run, without running any of it."""
