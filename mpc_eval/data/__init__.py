"""From what the user passed to blocks of ``Records``. ``reader.py`` has the route."""
