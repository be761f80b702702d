"""SQL records, their migrations, and content-addressed blobs."""
