"""The user's own hooks, and what each tool promises them."""
