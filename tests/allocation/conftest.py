from tests.services.conftest import database, key_file, sqlite  # noqa: F401 (fixtures)
