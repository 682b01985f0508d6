"""The turn log: who said what, what may be kept, and erasing it again."""
