"""The pages that the server shows to people, and the offline report made of the same parts."""
