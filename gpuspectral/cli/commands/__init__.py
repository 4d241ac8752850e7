"""One module for each command: its options, its call into the library, and its report."""
