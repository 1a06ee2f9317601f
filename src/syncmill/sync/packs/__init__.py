"""Memory packs: Markdown from a git repository, pinned to a commit, that joins the canon."""
