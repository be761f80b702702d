"""The daemon: a process beside the interpreter that runs commands and handles files. See `protocol.daemon`."""
