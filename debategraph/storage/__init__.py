"""What is stored on disk: formats and their versions, migrations, and atomic outputs."""
