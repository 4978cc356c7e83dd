"""From files and Python objects to checked blocks of records."""
