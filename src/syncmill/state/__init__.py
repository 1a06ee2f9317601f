"""The one database: its schema, its migrations and its records."""
