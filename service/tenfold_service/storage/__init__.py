"""SQL, the only truth, on SQLite or Postgres; and the files that it names."""
