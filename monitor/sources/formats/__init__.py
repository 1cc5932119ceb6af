"""From bytes to sheets of cells: delimited text, workbooks, Parquet and JSON replies."""
