"""Getting raw data: downloads, archives and the generated samples."""
