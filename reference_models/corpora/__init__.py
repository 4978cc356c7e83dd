"""The one ``Conversation`` type, its file format, and a reader for each public corpus. No torch here."""
