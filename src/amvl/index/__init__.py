"""What a request searches: the hot set, vector cells, postings and attributes."""
