"""An image's layers as an index for `bundle`. Nothing from the image is run, and no path of its own is written.

`sources/` hands out the config and each layer's bytes, `scan` turns one layer into a listing of its names
and their facts, and `tree` stacks the listings into a root.
"""
