"""`amvl bench scale`: what happens to a request as the store grows."""
