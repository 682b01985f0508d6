"""Memories from elsewhere: old transcripts, notes, commits and other tools' stores."""
