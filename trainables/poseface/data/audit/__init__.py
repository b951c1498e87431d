"""What a face table holds, and whether training could see what is held out."""
