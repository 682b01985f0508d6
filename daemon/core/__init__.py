"""What every feature runs on: server, dispatch, config, jobs and problems."""
