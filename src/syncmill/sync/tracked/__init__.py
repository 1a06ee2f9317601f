"""Repository blocks: the block of a file that git tracks, made only of what that repository already holds."""
