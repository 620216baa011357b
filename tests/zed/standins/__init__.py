"""What stands in for hardware. These modules run inside the host, under Zed's Python."""
