"""What the tests drive trueup with, and check it against."""
