"""The part of the jail that runs in the template: forking a sandbox, and sealing it."""
