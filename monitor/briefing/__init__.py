"""The committee's briefing, as HTML, Word and a workbook of its numbers, and its editions."""
