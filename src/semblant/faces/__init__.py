"""Find faces, cluster them into people, and keep the user's decisions about those."""
