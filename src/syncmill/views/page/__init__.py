"""The comparison page: one HTML file about a run or a room, which is safe to send and to open."""
