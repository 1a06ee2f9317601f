"""The caches that a sandboxed command writes: the project's own, which start from the user's."""
