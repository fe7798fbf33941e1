"""Work on a whole store: keys, checks, repair, export and bulk loading."""
