"""What is installed and wired: packages, the config file, and the hooks to register."""
