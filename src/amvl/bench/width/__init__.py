"""`amvl bench width`: every public operation, through every interface, in stores of each size."""
