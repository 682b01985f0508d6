"""Where the user works: project identity, git, trusted folders and the shell reader."""
