"""What makes a worker behave like the script that started it. Each module has both sides."""
