"""Deny rules, as each tool writes them."""
