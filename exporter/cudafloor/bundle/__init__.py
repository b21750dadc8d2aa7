"""Works out a workload's bundle, the CUDA software that it carries, from its files.

docs/architecture.md describes its layers. Nothing here runs, imports or loads what it reads.
"""
