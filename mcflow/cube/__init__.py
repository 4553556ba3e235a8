"""Reading a cube: opening it, asking it questions, and its report."""
