"""What a fork does not copy: open files, their locks, and shared memory.

These are noted before each cell. When the standby takes over, those that the failed cell left alone are put back as
they were. The rest are made harmless, and the variables that hold them are unbound and named.
"""
