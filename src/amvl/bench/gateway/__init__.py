"""`amvl bench http`: what the server adds to a search, and how it bears load."""
