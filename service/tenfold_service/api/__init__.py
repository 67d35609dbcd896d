"""The HTTP API. Routes check who is asking and what they sent, and leave the rest to others."""
