"""The guard's bounded look at a file: what it is by structure, whatever its name says. `sniffer.examine` is the way in.

Every check reads in chunks, takes a capped number of steps, and ends in a type or a `Rejected`.
"""
