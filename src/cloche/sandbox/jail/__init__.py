"""The default tier: a fork of a warm template, sealed with namespaces, cgroups, Landlock and seccomp."""
