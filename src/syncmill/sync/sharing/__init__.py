"""The shared folder: what a user's machines pass to each other through their dotfiles."""
