"""The commands as Python functions. Each imports what it needs when called, to start quickly.

A place is a path or an `s3://` URL. Bad input raises `poseface.errors.InputError`.
"""
