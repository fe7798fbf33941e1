"""What each path does, and the shapes of its replies. Chat has a package of its own."""
