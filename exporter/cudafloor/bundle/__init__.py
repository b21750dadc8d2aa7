"""From a workload's files to its bundle.

`files/` presents a root as an index, `facts/` turns one file into plain data, and the modules
here resolve those facts into a bundle. Nothing here runs, imports or loads what it reads.
"""
