"""The reference of commands and routes: `python -m tools.reference FOLDER`."""
