"""Comparing the gate in a workspace with the gate in the checkout, and finding out why they differ."""
