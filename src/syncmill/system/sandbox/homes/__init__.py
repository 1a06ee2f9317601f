"""Letting a confined CLI keep its conversations and renew its login, and change nothing else in its home."""
