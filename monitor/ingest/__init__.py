"""From files on disk to stored observations."""
