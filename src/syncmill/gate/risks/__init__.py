"""What a patch must not slip past the user: files that run by themselves, links that lead outside, and secrets."""
