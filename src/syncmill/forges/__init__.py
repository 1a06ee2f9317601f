"""GitHub, GitLab and Gitea behind one interface. `detect.open_forge` gives the `Forge` of a checkout."""
