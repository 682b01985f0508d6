"""The memory back ends that are on, and searching them all."""
