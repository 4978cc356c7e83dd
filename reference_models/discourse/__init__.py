"""Discourse-act planning (Chernyavskiy and Ilvovsky): plan the reply's act, then write the reply."""
