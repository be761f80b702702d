"""What runs inside a sandbox. Of cloche, it imports only `protocol` and `linux`."""
