"""Compare & Apply rooms: rounds of attempts from one base, and a person's choice among them."""
