"""Users' values as offby reads them: numbers, keys and times, from arrays, frames and files."""
