"""One reader and one writer for each format. `table` lists them."""
