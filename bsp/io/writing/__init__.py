"""Result rows to text, Parquet and folders of parts. An output appears whole or not at all."""
