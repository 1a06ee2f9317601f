"""Telling the user that a run has ended or needs them: by the bell, on the desktop, and through their own command."""
