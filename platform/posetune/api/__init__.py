"""The commands as Python functions, whose parameters are the commands' options.

A docstring's line `name: Text.` is that option's help. What is slow to load, a function imports
when called. A place is a path or an `s3://` URL. Bad input raises `poseface.errors.InputError`.
"""
