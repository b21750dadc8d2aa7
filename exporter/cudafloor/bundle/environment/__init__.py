"""From a Python or conda environment to its bundle.

`installed` lists the distributions and `binaries` their compiled files. `builds` groups distributions and reads what
they say of themselves, `libraries` picks the files that matter, `packages` makes a package of each build, and
`bundles` sums them up.
"""
