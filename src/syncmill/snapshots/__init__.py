"""The git layer: a private store of commits, snapshots of the user's checkout, and merges of them."""
