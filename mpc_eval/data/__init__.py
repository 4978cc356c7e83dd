"""Reading the user's input into blocks of ``Records``. ``reader.py`` describes the steps."""
