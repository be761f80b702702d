"""Content-addressed bytes, on a disk or in S3."""
