"""One HTML page that compares runs. docs/reports.md says what it shows."""
