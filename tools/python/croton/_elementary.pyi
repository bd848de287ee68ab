"""The elementwise functions that take only tensors, such as `sin` and `logical_and`.

The build writes the module itself: see tools/maintenance/build/write_scalar_functions.py.
"""
