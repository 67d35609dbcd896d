"""The server: studies, their storage, and the HTTP API."""
