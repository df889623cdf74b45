"""The versioned files through which stages talk, and which users keep."""
