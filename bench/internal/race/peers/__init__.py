"""The libraries that Tadpole races. The Go command in the folder above drives them."""
