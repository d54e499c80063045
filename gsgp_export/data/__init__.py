"""Reading tables, and the schema that says what their columns mean."""
