"""What each package manager records of a checkout, and how it is made to accept a workspace in its place."""
