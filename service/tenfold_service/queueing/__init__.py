"""The background of a server: moving studies on, and telling workers that there is work."""
