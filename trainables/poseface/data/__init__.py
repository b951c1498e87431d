"""Face tables: importing, aligning, loading and splitting them."""
