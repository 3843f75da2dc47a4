"""What is common to the libraries of every language but Python, such as Rust crates and npm packages."""
