"""What runs in the interpreter under test.

That may be Python 3.8, in a container, with no cudafloor installed. So these modules are sent to it
as text, and import only the standard library, each other, and the framework that they try.
"""
