"""What a program would find: the search paths of the shell, the dynamic loader and Python."""
