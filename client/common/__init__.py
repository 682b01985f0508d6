"""What the daemon uses too: paths, files, redaction, opt-outs and the user's errors.

The shim reaches some of it while the daemon is away, so it needs only the standard library.
"""
