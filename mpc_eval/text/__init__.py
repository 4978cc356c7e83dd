"""From text to integers and vectors."""
