"""PersonaTKG and discourse-act planning, from corpus to prediction file."""
