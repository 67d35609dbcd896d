"""What happens to studies: each operation is one transaction."""
