"""One module for each tab, and for each view that a tab opens."""
