"""HTTP: thin routes over the desk, and the schema that describes them."""
