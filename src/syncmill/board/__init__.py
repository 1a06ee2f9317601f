"""The board: a project's queue of work. Each item is carried out by an ordinary run."""
