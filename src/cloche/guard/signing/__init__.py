"""What a receipt says, and its signature."""
