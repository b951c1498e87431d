"""Turns stored records into results.json, tables and report.html."""
