"""The SQL server: it reads SQLite, PostgreSQL and CSV files, and can change none."""
