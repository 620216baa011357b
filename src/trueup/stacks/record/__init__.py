"""The stack record: all that marks cannot say, kept in the cloud beside the objects."""
