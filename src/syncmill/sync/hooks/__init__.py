"""Running a sync by itself: after an agent's turn, or on a timer."""
