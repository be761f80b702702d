"""What an answer hands over beside its text: the files and charts that it speaks of, and what its reports say."""
