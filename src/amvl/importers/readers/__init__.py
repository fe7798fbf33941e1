"""One reader for each format. `formats` or `json_shapes` chooses among them."""
