"""Pictures and pages: the report, and `inspect`."""
