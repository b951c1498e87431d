"""Ready studies, shipped with posetune."""
