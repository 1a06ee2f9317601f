"""Saving what is in a workspace as a candidate, and naming what that leaves out."""
