"""Read files, frames and arrays into one `Panel`, and write tables out again."""

from flockcast.panel.calendar import Calendar
from flockcast.panel.panel import Panel
from flockcast.panel.reading import as_panel, read, read_table
from flockcast.panel.summary import Summary
from flockcast.panel.writing import write_table

__all__ = ["Calendar", "Panel", "Summary", "as_panel", "read", "read_table", "write_table"]
